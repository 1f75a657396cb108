# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"  # or bug, unimplemented, removed
# upstream = []  # links to the public reports
# symptoms = ["none"]  # or nan, wrong, "raises ValueError: part of the message", ...
# ///
"""Name the problem in one line.

Then give its cause. Replace the example below, in which the tape is not
watching `x`, with the smallest code that shows your problem.
"""

import tensorflow as tf


def repro():
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    return {"x": tape.gradient(y, x)}


def fix():
    """Say what to do instead; users read this."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return {"x": tape.gradient(y, x)}


def expected():
    return {"x": 6.0}


if __name__ == "__main__":
    print(repro())
