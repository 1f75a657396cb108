# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.Variable"]
# keywords = """
# intermediate output loss disconnected not training no gradients provided convert tensor to
# variable new copy
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/37726",
#     "https://www.tensorflow.org/guide/autodiff",
# ]
# symptoms = ["none"]
# ///
"""Wrapping a result in a new `tf.Variable` hides the variables behind it.

The constructor copies the value into fresh state and keeps no link to the ops
that computed it. The wrapper gets a gradient, which makes it look like a cure
for `None`, but the variables that were meant to train get nothing.
"""

import tensorflow as tf


def repro():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        hidden = tf.Variable(3.0 * w)
        loss = tf.reduce_sum(hidden * hidden)
    return {"w": tape.gradient(loss, w)}


def fix():
    """Leave intermediate results as tensors; the tape follows them without help."""
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        hidden = 3.0 * w
        loss = tf.reduce_sum(hidden * hidden)
    return {"w": tape.gradient(loss, w)}


def expected():
    return {"w": [18.0, 36.0]}


if __name__ == "__main__":
    print(repro())
