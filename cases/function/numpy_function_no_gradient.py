# /// script
# # tf.numpy_function does not exist before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.numpy_function", "tf.py_function"]
# keywords = """
# none no gradients provided custom loss scipy sklearn opencv py_func external library black
# box python code simulator wrap automatic differentiation custom layer filter preprocessing
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/47288",
#     "https://github.com/tensorflow/tensorflow/issues/35713",
# ]
# symptoms = ["none"]
# ///
"""No gradient flows through `tf.numpy_function`.

The wrapper lets a graph call Python code on arrays, but TensorFlow cannot see
what that code does and treats the call as not differentiable. Everything
before it is cut off from the loss.
"""

import numpy as np
import tensorflow as tf


def repro():
    w = tf.Variable([0.0, 1.0])
    with tf.GradientTape() as tape:
        wave = tf.numpy_function(np.sin, [2.0 * w], tf.float32)
        loss = tf.reduce_sum(wave)
    return {"w": tape.gradient(loss, w)}


def fix():
    """Wrap the call in `tf.custom_gradient`, and supply the derivative yourself.

    In a `tf.function` the result has no shape: give it one with `tf.ensure_shape` before a
    layer reads it.
    """

    @tf.custom_gradient
    def sine(x):
        return tf.numpy_function(np.sin, [x], tf.float32), lambda upstream: upstream * tf.cos(x)

    w = tf.Variable([0.0, 1.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(sine(2.0 * w))
    return {"w": tape.gradient(loss, w)}


def fix_py_function():
    """Use `tf.py_function`, with only TensorFlow ops in the Python code.

    Pass everything that needs a gradient as an argument, weights included.
    """
    w = tf.Variable([0.0, 1.0])
    with tf.GradientTape() as tape:
        wave = tf.py_function(tf.sin, [2.0 * w], tf.float32)
        loss = tf.reduce_sum(wave)
    return {"w": tape.gradient(loss, w)}


def nonfix_py_function_closure():
    """Use `tf.py_function`, and let its code read the weights by itself. They get no gradient."""
    w = tf.Variable([0.0, 1.0])
    with tf.GradientTape() as tape:
        wave = tf.py_function(lambda scale: tf.sin(scale * w), [2.0], tf.float32)
        loss = tf.reduce_sum(wave)
    return {"w": tape.gradient(loss, w)}


def expected():
    return {"w": 2 * np.cos([0.0, 2.0])}


if __name__ == "__main__":
    print(repro())
