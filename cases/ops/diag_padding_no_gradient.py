# /// script
# # Before 2.2, tf.linalg.diag ignores padding_value, or lacks it.
# dependencies = ["tensorflow>=2.2"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.linalg.diag"]
# keywords = "None off-diagonal fill value learnable trainable correlation MatrixDiagV3"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.linalg.diag"
# outcomes = "none zero"
# dtypes = "*"
# arguments = "padding_value"
# ///
"""`tf.linalg.diag` gives its `padding_value` no gradient.

The gradient function reads the diagonal out of the incoming gradient, and returns `None` for the
value that fills the rest of the matrix.
"""

import tensorflow as tf


def gradient(diag):
    diagonal, value = tf.constant([1.0, 2.0]), tf.Variable(0.5)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(diag(diagonal, value))
    return {"value": tape.gradient(loss, value)}


def repro():
    return gradient(lambda diagonal, value: tf.linalg.diag(diagonal, padding_value=value))


def fix():
    """Fill a matrix with the value, and put the diagonal in with `tf.linalg.set_diag`."""
    return gradient(lambda diagonal, value: tf.linalg.set_diag(value * tf.ones([2, 2]), diagonal))


def expected():
    return {"value": 2.0}


if __name__ == "__main__":
    print(repro())
