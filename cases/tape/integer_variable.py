# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.Variable"]
# keywords = """
# none int int64 dtype must be floating whole number no gradients provided uint8 int32 tensor
# type input tokens
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/26143",
#     "https://github.com/keras-team/keras/issues/20058",
#     "https://www.tensorflow.org/guide/autodiff",
# ]
# symptoms = ["none"]
# ///
"""A variable created from a Python integer gets no gradient.

`tf.Variable(3)` infers int32 from its initial value, and the tape
differentiates only floating-point and complex tensors. The wanted value is the
derivative of the same formula over the real numbers.
"""

import tensorflow as tf


def repro():
    w = tf.Variable(3)
    with tf.GradientTape() as tape:
        loss = w * w
    return {"w": tape.gradient(loss, w)}


def fix():
    """Give the variable a floating-point initial value or `dtype`."""
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        loss = w * w
    return {"w": tape.gradient(loss, w)}


def expected():
    return {"w": 6.0}


if __name__ == "__main__":
    print(repro())
