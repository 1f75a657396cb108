# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.transpose", "tf.experimental.numpy.transpose"]
# keywords = "perm permutation minus one last axis InvertPermutation backward pass"
# symptoms = ["raises InvalidArgumentError: -1 is not between 0 and 2", "crash"]
# accepts = ["raises InvalidArgumentError: -1 is out of range"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.transpose tf.experimental.numpy.transpose keras.ops.transpose"
# outcomes = "raises"
# message = "InvertPermutation"
# calls = ["-1", "-2", "-3"]
# when = "with a negative axis"
# ///
"""`tf.transpose` accepts a negative axis, and its gradient then raises.

The forward kernel counts a negative axis from the end. The gradient function hands the same
permutation to `InvertPermutation`, which does not. Some releases abort the process in
the forward pass already, and the oldest refuse the axis clearly.
"""

import tensorflow as tf

WEIGHTS = [[1.0, 2.0], [3.0, 4.0]]


def gradient(function):
    x = tf.Variable(tf.ones([2, 2]))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(function(tf.convert_to_tensor(x)) * WEIGHTS)
    return {"x": tape.gradient(loss, x)}


def repro():
    return gradient(lambda x: tf.transpose(x, [-1, 0]))


def fix():
    """Count every axis of the permutation from the start."""
    return gradient(lambda x: tf.transpose(x, [1, 0]))


def expected():
    return {"x": [[1.0, 3.0], [2.0, 4.0]]}


if __name__ == "__main__":
    print(repro())
