# /// script
# # tf.nn.isotonic_regression is new in 2.4.
# dependencies = ["tensorflow>=2.4"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.nn.isotonic_regression"]
# keywords = "monotonic pool adjacent violators soft sort ranking 1d shape mismatch"
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/127234",
#     "https://github.com/tensorflow/tensorflow/pull/127550",
# ]
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.nn.isotonic_regression"
# outcomes = "wrong"
# calls = ["real(4)", "real(1)"]
# when = "for a vector"
# ///
"""`tf.nn.isotonic_regression` has a wrong gradient for a plain vector.

Values that break the order are pooled to their mean, so they share their gradient. The
gradient function takes the first axis for a batch. Each element of a vector becomes a
row of its own: nothing is shared, and the result gains an axis. An input with three
axes gets a gradient of the wrong shape too.
"""

import tensorflow as tf


def repro():
    x = tf.Variable([4.0, 0.7, 2.0])
    with tf.GradientTape() as tape:
        fitted, _ = tf.nn.isotonic_regression(x, decreasing=True)
        middle = fitted[1]
    return {"x": tape.gradient(middle, x)}


def repro_three_axes():
    """The input has two batch axes."""
    x = tf.Variable([[[4.0, 0.7, 2.0]]])
    with tf.GradientTape() as tape:
        fitted, _ = tf.nn.isotonic_regression(x, decreasing=True)
        middle = fitted[0, 0, 1]
    return {"x": tape.gradient(middle, x)}


def fix():
    """Give the input exactly one batch axis: add one to a vector, or merge several."""
    x = tf.Variable([4.0, 0.7, 2.0])
    with tf.GradientTape() as tape:
        fitted, _ = tf.nn.isotonic_regression(x[None], decreasing=True)
        middle = fitted[0, 1]
    return {"x": tape.gradient(middle, x)}


def expected():
    return {"x": [0.0, 0.5, 0.5]}


def expected_repro_three_axes():
    return {"x": [[[0.0, 0.5, 0.5]]]}


if __name__ == "__main__":
    print(repro())
