# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.GradientTape"]
# keywords = """
# none indentation outside context negate scale sum losses no gradients provided with block
# scope reduce_mean loss computed after
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/45604",
#     "https://github.com/tensorflow/tensorflow/issues/27660",
# ]
# symptoms = ["none"]
# ///
"""A loss that is finished after the tape closes gives no gradient.

Recording stops at the end of the `with` block. Any later op, even a minus
sign in the argument of `tape.gradient`, makes a tensor that the tape has never
seen, so there is no path from it to the variables.
"""

import tensorflow as tf


def repro():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        score = tf.reduce_sum(w * w)
    loss = -score
    return {"w": tape.gradient(loss, w)}


def fix():
    """Do all arithmetic on the loss inside the `with` block."""
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        score = tf.reduce_sum(w * w)
        loss = -score
    return {"w": tape.gradient(loss, w)}


def expected():
    return {"w": [-2.0, -4.0]}


if __name__ == "__main__":
    print(repro())
