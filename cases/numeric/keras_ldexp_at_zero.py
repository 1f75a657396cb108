# /// script
# # keras.ops.ldexp is new in Keras 3.13.
# dependencies = ["tensorflow", "keras>=3.13"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.ops.ldexp"]
# keywords = "power of two exponent mantissa scale quantization origin"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "keras.ops.ldexp"
# outcomes = "wrong"
# points = "zero one_zero"
# ///
"""`keras.ops.ldexp` has a gradient of 1 at zero, whatever the exponent.

To keep 0 times an infinite power from giving NaN, it returns the input itself wherever that is 0.
The value is right, and the slope is that of the identity.
"""

import keras
import tensorflow as tf


def gradient(ldexp):
    x = tf.Variable([0.0, 1.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(ldexp(x, tf.constant(3)))
    return {"x": tape.gradient(loss, x)}


def repro():
    return gradient(keras.ops.ldexp)


def fix():
    """Multiply by the power of two yourself."""
    return gradient(lambda x, exponent: x * 2.0 ** tf.cast(exponent, x.dtype))


def expected():
    return {"x": [8.0, 8.0]}


if __name__ == "__main__":
    print(repro())
