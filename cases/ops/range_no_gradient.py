# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.range", "tf.ragged.range"]
# keywords = "None start delta step learnable trainable grid spacing offset coordinates arange"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.range tf.ragged.range"
# outcomes = "none"
# ///
"""`tf.range` gives its start and its step no gradient.

The `Range` op is marked as not differentiable. Its length does change in jumps, but between them
each entry is start + index * delta.
"""

import tensorflow as tf


def gradient(grid):
    start, delta = tf.Variable(0.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(grid(tf.convert_to_tensor(start), tf.convert_to_tensor(delta)))
    return tape.gradient(loss, {"start": start, "delta": delta})


def repro():
    return gradient(lambda start, delta: tf.range(start, 3.5, delta))


def fix():
    """Scale and shift a range of a fixed length: `start + delta * tf.range(length)`."""
    return gradient(lambda start, delta: start + delta * tf.range(4.0))


def expected():
    return {"start": 4.0, "delta": 6.0}


if __name__ == "__main__":
    print(repro())
