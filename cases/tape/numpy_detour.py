# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.Tensor.numpy", "tf.convert_to_tensor"]
# keywords = """
# none custom loss np scipy sklearn disconnected no gradients provided .numpy() array
# convert_to_tensor python float list opencv eval breaks graph
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/50111",
#     "https://www.tensorflow.org/guide/autodiff",
# ]
# symptoms = ["none"]
# ///
"""A loss computed with NumPy gives no gradient.

The tape sees only TensorFlow ops. An array taken out of a tensor carries no
history, and converting the result back makes a new constant with the right
value and no link to the variables.
"""

import numpy as np
import tensorflow as tf


def repro():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        error = 3.0 * w - 1.0
        squares = np.square(error.numpy())
        loss = tf.reduce_mean(squares)
    return {"w": tape.gradient(loss, w)}


def fix():
    """Write every step from the variables to the loss with TensorFlow ops."""
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        error = 3.0 * w - 1.0
        squares = tf.square(error)
        loss = tf.reduce_mean(squares)
    return {"w": tape.gradient(loss, w)}


def expected():
    return {"w": [6.0, 15.0]}


if __name__ == "__main__":
    print(repro())
