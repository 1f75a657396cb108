# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.Variable.assign_sub"]
# keywords = """
# none second iteration manual gradient descent EagerTensor NoneType rebinding linear
# regression from scratch first step works then _in_graph_mode
# """
# upstream = ["https://www.tensorflow.org/guide/autodiff"]
# symptoms = ["none"]
# ///
"""Updating a variable with `w = w - step` loses its gradient on the next step.

The subtraction returns a tensor, and the Python name now refers to that
instead of the variable. The first step works. From the second on, the tape
has no variable to watch.
"""

import tensorflow as tf


def repro():
    w = tf.Variable(4.0)
    with tf.GradientTape() as tape:
        loss = w * w
    w = w - 0.25 * tape.gradient(loss, w)
    with tf.GradientTape() as tape:
        next_loss = w * w
    return {"w": tape.gradient(next_loss, w)}


def fix():
    """Update the variable in place with `assign`, `assign_add` or `assign_sub`."""
    w = tf.Variable(4.0)
    with tf.GradientTape() as tape:
        loss = w * w
    w.assign_sub(0.25 * tape.gradient(loss, w))
    with tf.GradientTape() as tape:
        next_loss = w * w
    return {"w": tape.gradient(next_loss, w)}


def expected():
    return {"w": 4.0}


if __name__ == "__main__":
    print(repro())
