# /// script
# # Before this, a slice of a variable has no assign method in eager mode.
# dependencies = ["tensorflow>=1.11"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.Variable.assign"]
# keywords = """
# none item index element in-place fill matrix no gradients provided build array elementwise
# loop scatter
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/37726"]
# symptoms = ["none"]
# ///
"""Values assigned into slices of a variable get no gradient.

Filling a buffer piece by piece looks like a way around `tf.concat`, but an assignment only changes
the variable's state. The tape sees the later read of the buffer, and has no record of where its
contents came from.
"""

import tensorflow as tf


def repro():
    a, b = tf.Variable([1.0]), tf.Variable([3.0])
    joined = tf.Variable([0.0, 0.0])
    with tf.GradientTape() as tape:
        joined[:1].assign(a)
        joined[1:].assign(b)
        loss = tf.reduce_sum(joined**2)
    return tape.gradient(loss, {"a": a, "b": b})


def fix():
    """Build a new tensor from the pieces inside the tape, with `tf.concat` or `tf.stack`."""
    a, b = tf.Variable([1.0]), tf.Variable([3.0])
    with tf.GradientTape() as tape:
        joined = tf.concat([a, b], 0)
        loss = tf.reduce_sum(joined**2)
    return tape.gradient(loss, {"a": a, "b": b})


def expected():
    return {"a": [2.0], "b": [6.0]}


if __name__ == "__main__":
    print(repro())
