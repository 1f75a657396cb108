# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# explains = ["backward_error MatrixDeterminant"]
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/119477",
#     "https://github.com/tensorflow/tensorflow/issues/64225",
# ]
# symptoms = ["raises InvalidArgumentError: Input is not invertible"]
# ///
"""The gradient of `tf.linalg.det` raises for a singular matrix.

A determinant is a polynomial, and its gradient, the matrix of cofactors, always
exists. The gradient function computes it as the determinant times the transposed
inverse, which does not.
"""

import numpy as np
import tensorflow as tf

MATRIX = np.array([[1.0, 2.0], [2.0, 4.0]])


def repro():
    a = tf.Variable(MATRIX)
    with tf.GradientTape() as tape:
        determinant = tf.linalg.det(a)
    return {"a": tape.gradient(determinant, a)}


def fix_closed_form():
    """Write the determinant of a small matrix as sums and products."""
    a = tf.Variable(MATRIX)
    with tf.GradientTape() as tape:
        determinant = a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    return {"a": tape.gradient(determinant, a)}


def fix():
    """Work in float64 and add a tiny multiple of the identity matrix.

    The gradient is then off by about as much as you added.
    """
    a = tf.Variable(MATRIX)
    with tf.GradientTape() as tape:
        determinant = tf.linalg.det(a + 1e-7 * tf.eye(2, dtype=tf.float64))
    return {"a": tape.gradient(determinant, a)}


def expected():
    return {"a": [[4.0, -2.0], [-2.0, 1.0]]}


if __name__ == "__main__":
    print(repro())
