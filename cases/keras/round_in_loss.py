# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.round", "tf.math.rint", "tf.floor", "tf.math.ceil"]
# keywords = """
# custom threshold quantize binarize discrete differentiable estimator ste f1 accuracy
# precision recall dice iou metric as loss sign step function cast greater comparison
# """
# upstream = [
#   "https://github.com/keras-team/keras/issues/4175",
#   "https://github.com/keras-team/tf-keras/issues/52",
# ]
# symptoms = [
#   "raises ValueError: has `None` for gradient",
#   "raises ValueError: No gradients provided",
# ]
# eager = false
# ///
"""A loss that rounds the prediction gives fit no gradients.

Rounding is flat between integers, so TensorFlow registers `None` as its gradient, and
no weight is connected to the loss. The true derivative, zero, would train nothing
either. The wanted step is the straight-through one, which treats rounding as the
identity on the way back.
"""

import numpy as np
import tensorflow as tf


def fit_one_step(loss):
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    model = tf.keras.Sequential([dense])
    model.compile(tf.keras.optimizers.SGD(0.1), loss)
    model.fit(np.array([[1.25]]), np.array([[3.0]]), verbose=0)
    return {"kernel": dense.get_weights()[0] - 1}


def repro():
    def loss(y_true, y_pred):
        rounded = tf.round(y_pred)
        return tf.reduce_mean((rounded - y_true) ** 2)

    return fit_one_step(loss)


def fix():
    """Round on the forward pass only: add the rounding error as a constant."""

    def loss(y_true, y_pred):
        rounded = y_pred + tf.stop_gradient(tf.round(y_pred) - y_pred)
        return tf.reduce_mean((rounded - y_true) ** 2)

    return fit_one_step(loss)


def expected():
    return {"kernel": [[-0.1 * 2 * (1 - 3) * 1.25]]}


if __name__ == "__main__":
    print(repro())
