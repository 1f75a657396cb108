# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.stop_gradient", "keras.backend.stop_gradient"]
# keywords = """
# detach freeze Lambda target network siamese branch operation blocked frozen part of model
# """
# upstream = [
#   "https://github.com/tensorflow/tensorflow/issues/26557",
#   "https://github.com/keras-team/keras/issues/13502",
# ]
# symptoms = ["raises ValueError: has `None` for gradient"]
# eager = false
# ///
"""fit rejects a trainable layer that stop_gradient cuts off from the loss.

`stop_gradient` makes the gradients of the layers before it `None`, not zero, and their
weights are still listed as trainable. Graph-mode Keras refuses any `None` gradient. A
tape-based `fit` only warns, and leaves those weights alone, which is the wanted step.
"""

import numpy as np
import tensorflow as tf


def block(x):
    return tf.stop_gradient(x)


def dense(**options):
    return tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", **options)


def fit_one_step(first, **clipping):
    last = dense()
    model = tf.keras.Sequential([first, tf.keras.layers.Lambda(block), last])
    model.compile(tf.keras.optimizers.SGD(0.1, **clipping), "mse")
    model.fit(np.array([[1.0]]), np.array([[3.0]]), verbose=0)
    return {"first": first.get_weights()[0] - 1, "last": last.get_weights()[0] - 1}


def repro():
    return fit_one_step(dense(input_shape=(1,)))


def repro_clipping():
    """With an optimizer that clips, and so must skip the `None` itself."""
    return fit_one_step(dense(input_shape=(1,)), clipnorm=10.0)


def fix():
    """Freeze the layers before the `stop_gradient` with `trainable=False`."""
    return fit_one_step(dense(input_shape=(1,), trainable=False))


def expected():
    return {"first": [[0.0]], "last": [[-0.1 * 2 * (1 - 3)]]}


if __name__ == "__main__":
    print(repro())
