# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# explains = ["non_finite tf.norm"]
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/12071",
#     "https://github.com/tensorflow/tensorflow/issues/30199",
# ]
# symptoms = ["nan"]
# ///
"""The gradient of `tf.norm` is NaN at a zero vector.

The norm is the square root of a sum of squares. At zero, the root's infinite slope
is multiplied by the squares' zero slope. The norm has no derivative there; the
wanted value is 0, the subgradient that leaves a vector at its minimum.
"""

import tensorflow as tf


def repro():
    x = tf.Variable([[0.0, 0.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        lengths = tf.norm(x, axis=1)
        loss = tf.reduce_sum(lengths)
    return {"x": tape.gradient(loss, x)}


def fix():
    """Write the norm yourself, with a small epsilon under the square root."""
    x = tf.Variable([[0.0, 0.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        lengths = tf.sqrt(tf.reduce_sum(tf.square(x), axis=1) + 1e-12)
        loss = tf.reduce_sum(lengths)
    return {"x": tape.gradient(loss, x)}


def expected():
    return {"x": [[0.0, 0.0], [0.6, 0.8]]}


if __name__ == "__main__":
    print(repro())
