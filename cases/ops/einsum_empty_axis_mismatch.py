# /// script
# # Before 2.1, tf.einsum has no op of its own.
# dependencies = ["tensorflow>=2.1"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.linalg.einsum", "keras.ops.dot_product_attention"]
# keywords = "empty batch zero length size 0 broadcast shared keys attention gradient shape"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "keras.ops.dot_product_attention"
# outcomes = "wrong"
# calls = ["query: linear(0,"]
# when = "when only the query's batch is empty"
# ///
"""`tf.einsum` pairs an empty axis with a longer one, and returns a gradient of the wrong shape.

It refuses two lengths for one label, but takes a length of 0 to mean that it has not seen the label
yet. The other operand's gradient then gets the empty axis too.
"""

import tensorflow as tf


def gradient(product):
    queries, keys = tf.zeros([0, 2]), tf.Variable([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(product(queries, keys))
    return {"keys": tape.gradient(loss, keys)}


def repro():
    return gradient(lambda queries, keys: tf.einsum("bi,bi->b", queries, keys))


def fix():
    """Write `...` for the axes that are to be broadcast."""
    return gradient(lambda queries, keys: tf.einsum("...i,...i->...", queries, keys))


def expected():
    return {"keys": [[0.0, 0.0]]}


if __name__ == "__main__":
    print(repro())
