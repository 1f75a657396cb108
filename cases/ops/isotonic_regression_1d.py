# /// script
# # tf.nn.isotonic_regression is new in 2.4.
# dependencies = ["tensorflow>=2.4"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/127234",
#     "https://github.com/tensorflow/tensorflow/pull/127550",
# ]
# symptoms = ["wrong"]
# ///
"""`tf.nn.isotonic_regression` has a wrong gradient for a plain vector.

Values that break the order are pooled to their mean, so they share their gradient.
The gradient function takes the first axis for a batch. Each element of a vector
becomes a row of its own: nothing is shared, and the result gains an axis.
"""

import tensorflow as tf


def repro():
    x = tf.Variable([4.0, 0.7, 2.0])
    with tf.GradientTape() as tape:
        fitted, _ = tf.nn.isotonic_regression(x, decreasing=True)
        middle = fitted[1]
    return {"x": tape.gradient(middle, x)}


def fix():
    """Add a batch axis in front of the vector."""
    x = tf.Variable([4.0, 0.7, 2.0])
    with tf.GradientTape() as tape:
        fitted, _ = tf.nn.isotonic_regression(x[None], decreasing=True)
        middle = fitted[0, 1]
    return {"x": tape.gradient(middle, x)}


def expected():
    return {"x": [0.0, 0.5, 0.5]}


if __name__ == "__main__":
    print(repro())
