# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.clip_by_norm", "tf.clip_by_global_norm"]
# keywords = "l2 euclidean length max norm all zeros padding row normalize clipping"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/22048"]
# symptoms = ["nan"]
# ///
"""The gradient of `tf.clip_by_norm` is NaN at a zero vector.

Below the limit, clipping is the identity. It is computed as a division by the larger of
the norm and the limit, so backpropagation still passes through the norm's square root,
whose slope at 0 is infinite. `tf.clip_by_global_norm` is separate code, and still gives
NaN at zero on releases where this function is right.
"""

import tensorflow as tf

LIMIT = 1.0


def repro():
    x = tf.Variable([0.0, 0.0, 0.0])
    with tf.GradientTape() as tape:
        clipped = tf.clip_by_norm(x, LIMIT)
        loss = tf.reduce_sum(clipped)
    return {"x": tape.gradient(loss, x)}


def repro_rows():
    """Each row of a batch is clipped by itself, and one row is zero."""
    x = tf.Variable([[0.0, 0.0], [0.3, 0.4]])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.clip_by_norm(x, LIMIT, axes=[1]))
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


def expected_repro_rows():
    return {"x": [[1.0, 1.0], [1.0, 1.0]]}


if __name__ == "__main__":
    print(repro())
