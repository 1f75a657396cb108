# /// script
# # keras.ops.hypot is new in Keras 3.12.
# dependencies = ["tensorflow", "keras>=3.12"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.ops.hypot"]
# keywords = "hypotenuse euclidean length distance diagonal same values"
# symptoms = ["zero"]
#
# [[tool.gradwatch.owns]]
# apis = "keras.ops.hypot"
# outcomes = "wrong zero"
# modes = "*"
# dtypes = "*"
# points = "equal one two half minus_one x1=0 x2=0"
# ///
"""`keras.ops.hypot` has a wrong gradient when its arguments are equal.

To avoid overflow, it works with the larger and the smaller of the two magnitudes. At a tie, the
maximum and the minimum both send their gradient to the first argument, so that one gets twice its
share and the second gets nothing.
"""

import keras
import tensorflow as tf


def gradient(hypot):
    x, y = tf.Variable(1.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        length = hypot(x, y)
    return tape.gradient(length, {"x": x, "y": y})


def repro():
    return gradient(keras.ops.hypot)


def fix():
    """Take the magnitude of a complex number: `tf.abs(tf.complex(x, y))`."""
    return gradient(lambda x, y: tf.abs(tf.complex(x, y)))


def expected():
    return {"x": 0.5**0.5, "y": 0.5**0.5}


if __name__ == "__main__":
    print(repro())
