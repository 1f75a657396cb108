# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.math.atan2"]
# keywords = "angle arctan2 phase broadcasting scalar gradient shape mismatch"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.math.atan2"
# outcomes = "wrong"
# calls = ["y: real(2, 3), x: real(3)"]
# when = "when an argument is broadcast"
# tensorflow = "<2.14"
# ///
"""`tf.math.atan2` gives an argument that it broadcasts a gradient of the wrong shape.

The gradient function returns an entry for each entry of the result, and does not sum them.
"""

import tensorflow as tf


def gradient(atan2):
    y, x = tf.constant([1.0, 2.0]), tf.Variable([1.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(atan2(y, x))
    return {"x": tape.gradient(loss, x)}


def repro():
    return gradient(tf.atan2)


def fix():
    """Broadcast the arguments yourself, by adding `tf.zeros_like` of the other one to each."""
    return gradient(lambda y, x: tf.atan2(y + tf.zeros_like(x), x + tf.zeros_like(y)))


def expected():
    return {"x": [-1 / 2 - 2 / 5]}


if __name__ == "__main__":
    print(repro())
