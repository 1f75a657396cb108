# /// script
# # Keras optimizers have no apply_gradients before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#   "https://github.com/tensorflow/tensorflow/issues/33929",
#   "https://github.com/tensorflow/tensorflow/issues/45146",
# ]
# symptoms = ["wrong"]
# ///
"""An optimizer accepts clipvalue and then does not clip.

Clipping was done where the optimizer computes gradients itself. A custom step and the
first tape-based `fit` compute their own and call `apply_gradients`, which did not clip.
"""

import numpy as np
import tensorflow as tf


def repro():
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    model = tf.keras.Sequential([dense])
    model.compile(tf.keras.optimizers.SGD(1.0, clipvalue=0.5), "mse")
    model.fit(np.array([[1.0]]), np.array([[3.0]]), verbose=0)

    weight, gradient = tf.Variable(0.0), tf.constant(-4.0)
    tf.keras.optimizers.SGD(1.0, clipvalue=0.5).apply_gradients([(gradient, weight)])
    return {"fit": dense.get_weights()[0] - 1, "custom_step": weight.numpy()}


def fix():
    """Clip the gradients yourself, in a custom step, before `apply_gradients`."""
    weight, gradient = tf.Variable(0.0), tf.constant(-4.0)
    tf.keras.optimizers.SGD(1.0).apply_gradients([(tf.clip_by_value(gradient, -0.5, 0.5), weight)])
    return {"custom_step": weight.numpy()}


def expected():
    return {"fit": [[0.5]], "custom_step": 0.5}


def expected_fix():
    return {"custom_step": 0.5}


if __name__ == "__main__":
    print(repro())
