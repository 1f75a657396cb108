# /// script
# # Before 1.12, the function has another name.
# dependencies = ["tensorflow>=1.12"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.sparse.concat"]
# keywords = "None SparseTensor join stack values SparseConcat edge weights adjacency"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.sparse.concat"
# outcomes = "none"
# dtypes = "*"
# ///
"""No gradient flows through `tf.sparse.concat`.

The `SparseConcat` op is marked as not differentiable, although it only moves values.
"""

import tensorflow as tf


def gradient(concat):
    values = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        left = tf.SparseTensor([[0, 0], [1, 1]], tf.convert_to_tensor(values), [2, 2])
        right = tf.SparseTensor([[0, 1]], [3.0], [2, 2])
        loss = tf.reduce_sum(concat(1, [left, right]).values * [1.0, 2.0, 3.0])
    return {"values": tape.gradient(loss, values)}


def repro():
    return gradient(tf.sparse.concat)


def fix():
    """Concatenate the values' positions in place of the values, and gather the values by them."""

    def concat(axis, parts):
        values = tf.concat([part.values for part in parts], 0)
        positions = tf.split(tf.range(tf.size(values)), [tf.size(part.values) for part in parts])
        numbered = [
            tf.SparseTensor(p.indices, at, p.dense_shape) for p, at in zip(parts, positions)
        ]
        joined = tf.sparse.concat(axis, numbered)
        return tf.SparseTensor(joined.indices, tf.gather(values, joined.values), joined.dense_shape)

    return gradient(concat)


def expected():
    return {"values": [1.0, 3.0]}


if __name__ == "__main__":
    print(repro())
