# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# explains = ["non_finite tf.clip_by_norm"]
# upstream = ["https://github.com/tensorflow/tensorflow/issues/22048"]
# symptoms = ["nan"]
# ///
"""The gradient of `tf.clip_by_norm` is NaN at a zero vector.

Below the limit, clipping is the identity. It is computed as a division by the
larger of the norm and the limit, so backpropagation still passes through the
norm's square root, whose slope at 0 is infinite.
"""

import tensorflow as tf

LIMIT = 1.0


def repro():
    x = tf.Variable([0.0, 0.0, 0.0])
    with tf.GradientTape() as tape:
        clipped = tf.clip_by_norm(x, LIMIT)
        loss = tf.reduce_sum(clipped)
    return {"x": tape.gradient(loss, x)}


def fix():
    """Clip by hand, and apply the limit to the squared norm before taking its root."""
    x = tf.Variable([0.0, 0.0, 0.0])
    with tf.GradientTape() as tape:
        clipped = x * LIMIT / tf.sqrt(tf.maximum(tf.reduce_sum(tf.square(x)), LIMIT**2))
        loss = tf.reduce_sum(clipped)
    return {"x": tape.gradient(loss, x)}


def expected():
    return {"x": [1.0, 1.0, 1.0]}


if __name__ == "__main__":
    print(repro())
