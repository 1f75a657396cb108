# /// script
# # tape.jacobian does not exist before 1.13.
# dependencies = ["tensorflow>=1.13"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/37795"]
# symptoms = [
#     "raises TypeError: 'NoneType' object is not iterable",
#     "raises ValueError: Structure had 1 elements, but flat_sequence had 0 elements",
# ]
# ///
"""`jacobian` without vectorization raises for an empty batch.

With `experimental_use_pfor=False`, the tape computes one row for each output
element and stacks the rows. An empty output gives no rows, and the code that
stacks and reshapes them does not allow for that.
"""

import numpy as np
import tensorflow as tf


def repro():
    scale = tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        y = scale * tf.ones([0, 3])
    return {"scale": tape.jacobian(y, scale, experimental_use_pfor=False)}


def fix():
    """Leave vectorization on for batches that may be empty."""
    scale = tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        y = scale * tf.ones([0, 3])
    return {"scale": tape.jacobian(y, scale)}


def expected():
    return {"scale": np.ones([0, 3])}


if __name__ == "__main__":
    print(repro())
