# /// script
# # tf.math.xlogy is new in 1.12.
# dependencies = ["tensorflow>=1.12"]
#
# [tool.gradwatch]
# kind = "bug"
# explains = ["uses tf.math.xlogy x=zero"]
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/119476",
#     "https://github.com/tensorflow/tensorflow/issues/56873",
# ]
# symptoms = ["zero"]
# ///
"""`tf.math.xlogy` gives its first argument a zero gradient at zero.

The op returns 0 where x is 0, so that 0 * log(0) is safe. Its gradient function
applies the same mask, although the slope is log(y) for any positive y. A weight
that starts at 0 never moves. `tf.math.xlog1py` has the same mask.
"""

import math

import tensorflow as tf


def repro():
    x, y = tf.Variable(0.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        loss = tf.math.xlogy(x, y)
    return {"x": tape.gradient(loss, x)}


def fix():
    """Multiply by the logarithm yourself, and replace y only where both arguments are 0."""
    x, y = tf.Variable(0.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        loss = x * tf.math.log(tf.where(tf.equal(x, 0.0) & tf.equal(y, 0.0), tf.ones_like(y), y))
    return {"x": tape.gradient(loss, x)}


def expected():
    return {"x": math.log(2.0)}


if __name__ == "__main__":
    print(repro())
