# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.linalg.norm", "keras.ops.norm"]
# keywords = """
# euclidean l2 frobenius p-norm length distance identical points triplet loss embedding
# normalize unit vector cosine similarity contrastive siamese regularizer global_norm
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/12071",
#     "https://github.com/tensorflow/tensorflow/issues/30199",
# ]
# symptoms = ["nan"]
# requires = { repro_keras = ["keras>=3"] }
# ///
"""The gradient of `tf.norm` is NaN at a zero vector.

The norm is the square root of a sum of squares. At zero, the root's infinite slope is
multiplied by the squares' zero slope. The norm has no derivative there; the wanted
value is 0, the subgradient that leaves a vector at its minimum. Releases that guard the
Euclidean `tf.norm` still give NaN for `ord=3`, and in `keras.ops.norm`.
"""

import tensorflow as tf


def gradient(norm, dtype=tf.float32):
    x = tf.Variable([[0.0, 0.0], [3.0, 4.0]], dtype=dtype)
    with tf.GradientTape() as tape:
        lengths = norm(x)
        loss = tf.reduce_sum(lengths)
    return {"x": tape.gradient(loss, x)}


def repro():
    return gradient(lambda x: tf.norm(x, axis=1))


def repro_ord_3():
    """The norm has `ord=3`."""
    return gradient(lambda x: tf.norm(x, ord=3, axis=1))


def repro_keras():
    """The function is `keras.ops.norm`."""
    import keras

    return gradient(lambda x: keras.ops.norm(x, axis=1))


def fix():
    """Write the norm yourself, in float32 or float64, with a small epsilon under the root."""
    return gradient(lambda x: tf.sqrt(tf.reduce_sum(tf.square(x), axis=1) + 1e-12))


def nonfix_float16():
    """Add the same epsilon in float16, where it rounds to 0."""
    return gradient(lambda x: tf.sqrt(tf.reduce_sum(tf.square(x), axis=1) + 1e-12), tf.float16)


def expected():
    return {"x": [[0.0, 0.0], [0.6, 0.8]]}


def expected_repro_ord_3():
    return {"x": [[0.0, 0.0], [9 / 91 ** (2 / 3), 16 / 91 ** (2 / 3)]]}


if __name__ == "__main__":
    print(repro())
