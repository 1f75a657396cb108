# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.argmax", "tf.argmin"]
# keywords = """
# custom accuracy f1 classification index differentiable softargmax None provided one_hot
# Lambda discrete predicted class token hard decision generator text gan segmentation dice iou
# mask minimize
# """
# upstream = [
#   "https://github.com/tensorlayer/TensorLayer/issues/891",
#   "https://github.com/keras-team/keras/issues/11157",
# ]
# symptoms = ["none"]
# ///
"""A loss on the argmax of the logits has no gradient.

`argmax` returns integers, which carry no gradient, and casting them back to float does
not reconnect them to the logits. The true derivative, zero, would train nothing either.
The wanted gradient is that of the smooth version: the mean class under the softmax.
"""

import numpy as np
import tensorflow as tf


def make_layer():
    return tf.keras.layers.Dense(3, use_bias=False, kernel_initializer="ones")


def repro():
    dense, x, label = make_layer(), tf.constant([[1.0]]), 2.0
    with tf.GradientTape() as tape:
        logits = dense(x)
        predicted = tf.cast(tf.argmax(logits, axis=1), tf.float32)
        loss = tf.reduce_mean((predicted - label) ** 2)
    return {"kernel": tape.gradient(loss, dense.trainable_weights)[0]}


def fix():
    """Compute the loss from the softmax of the logits, and keep `argmax` for metrics."""
    dense, x, label = make_layer(), tf.constant([[1.0]]), 2.0
    with tf.GradientTape() as tape:
        logits = dense(x)
        predicted = tf.reduce_sum(tf.nn.softmax(logits) * [0.0, 1.0, 2.0], axis=1)
        loss = tf.reduce_mean((predicted - label) ** 2)
    return {"kernel": tape.gradient(loss, dense.trainable_weights)[0]}


def expected():
    probability, classes, predicted = 1 / 3, np.arange(3), 1.0
    return {"kernel": [2 * (predicted - 2) * probability * (classes - predicted)]}


if __name__ == "__main__":
    print(repro())
