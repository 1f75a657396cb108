# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.linalg.inv"]
# keywords = "matrix inverse transpose conjugate MatrixInverse"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.linalg.inv"
# outcomes = "wrong"
# dtypes = "*"
# calls = ["adjoint=True"]
# when = "with `adjoint=True`"
# tensorflow = "<2.10"
# ///
"""The gradient of `tf.linalg.inv` overlooks `adjoint=True`.

The gradient function does not read that attribute, so it returns the transpose of the right
gradient.
"""

import tensorflow as tf


def gradient(inverse_of_adjoint):
    matrix = tf.Variable([[1.0, 0.0], [0.0, 2.0]])
    with tf.GradientTape() as tape:
        corner = inverse_of_adjoint(matrix)[0, 1]
    return {"matrix": tape.gradient(corner, matrix)}


def repro():
    return gradient(lambda matrix: tf.linalg.inv(matrix, adjoint=True))


def fix():
    """Take the adjoint yourself, with `tf.linalg.adjoint`, and invert that."""
    return gradient(lambda matrix: tf.linalg.inv(tf.linalg.adjoint(matrix)))


def expected():
    return {"matrix": [[0.0, 0.0], [-0.5, 0.0]]}


if __name__ == "__main__":
    print(repro())
