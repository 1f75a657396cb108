# /// script
# # keras.ops is new in Keras 3.
# dependencies = ["tensorflow", "keras>=3"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/127232",
#     "https://github.com/keras-team/keras/pull/23616",
# ]
# symptoms = ["zero"]
# ///
"""`keras.ops.logaddexp` has a wrong gradient when its arguments are equal.

It is computed as max(x, y) + log1p(exp(-abs(x - y))). The two kinks cancel in the
value, but not in the gradient: at a tie, the maximum gives everything to x, and
the absolute value gives nothing to either.
"""

import keras
import tensorflow as tf


def repro():
    x, y = tf.Variable(1.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        total = keras.ops.logaddexp(x, y)
    return tape.gradient(total, {"x": x, "y": y})


def fix():
    """Stack the two arguments and use `tf.reduce_logsumexp`."""
    x, y = tf.Variable(1.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        total = tf.reduce_logsumexp(tf.stack([x, y]), axis=0)
    return tape.gradient(total, {"x": x, "y": y})


def expected():
    return {"x": 0.5, "y": 0.5}


if __name__ == "__main__":
    print(repro())
