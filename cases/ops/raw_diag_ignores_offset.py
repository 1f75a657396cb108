# /// script
# # The ops are new in 1.15.
# dependencies = ["tensorflow>=1.15"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.raw_ops.MatrixSetDiagV2", "tf.raw_ops.MatrixDiagV2", "tf.raw_ops.MatrixDiagPartV2"]
# keywords = "diagonal k superdiagonal band forward compatibility"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.raw_ops.Matrix{Diag,DiagPart,SetDiag}V2"
# outcomes = "wrong"
# dtypes = "*"
# tensorflow = "<2.2"
#
# [[tool.gradwatch.owns]]
# apis = "tf.linalg.tridiagonal_solve"
# outcomes = "raises"
# message = "MatrixSetDiag"
# calls = ["'matrix'; unknown lengths"]
# when = "for a matrix of unknown size"
# tensorflow = "<2.2"
# ///
"""The gradients of the `MatrixDiagV2` ops use the main diagonal, whatever the offset.

They call `tf.linalg.diag_part` and its relatives. In the first releases that have the ops, those
functions accept `k`, and drop it for the sake of forward compatibility.
"""

import tensorflow as tf


def gradient(with_superdiagonal):
    values = tf.Variable([5.0, 6.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(with_superdiagonal(values) * [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    return {"values": tape.gradient(loss, values)}


def repro():
    blank = tf.zeros([2, 3])
    return gradient(lambda values: tf.raw_ops.MatrixSetDiagV2(input=blank, diagonal=values, k=1))


def fix():
    """Work on the main diagonal, and shift the matrix with `tf.pad` or a slice."""
    return gradient(lambda values: tf.pad(tf.linalg.diag(values), [[0, 0], [1, 0]]))


def expected():
    return {"values": [2.0, 6.0]}


if __name__ == "__main__":
    print(repro())
