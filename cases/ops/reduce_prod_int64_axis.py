# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.math.reduce_prod"]
# keywords = "product axis tensor dtype numpy integer int32 Prod"
# symptoms = [
#     "raises InvalidArgumentError: was expected to be a int64 tensor but is a int32",
#     "raises InvalidArgumentError: was expected to be a int32 tensor but is a int64",
# ]
#
# [[tool.gradwatch.owns]]
# apis = "tf.math.reduce_prod"
# outcomes = "raises"
# calls = ["'int64')"]
# when = "with an int64 axis"
# tensorflow = "<2.19"
# ///
"""The gradient of `tf.reduce_prod` raises if `axis` has the dtype int64.

To handle negative axes, the gradient function adds the input's rank to them, and that is an int32.
"""

import tensorflow as tf


def gradient(axis):
    x = tf.Variable([[2.0, 3.0]])
    with tf.GradientTape() as tape:
        product = tf.reduce_prod(x, axis)
    return {"x": tape.gradient(product, x)}


def repro():
    return gradient(tf.constant([1], tf.int64))


def fix():
    """Give the axis as a Python integer, or cast it to int32."""
    return gradient(tf.cast(tf.constant([1], tf.int64), tf.int32))


def expected():
    return {"x": [[3.0, 2.0]]}


if __name__ == "__main__":
    print(repro())
