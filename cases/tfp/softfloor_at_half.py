# /// script
# # Softfloor is new in 0.9.
# dependencies = ["tensorflow", "tensorflow-probability>=0.9"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.bijectors.Softfloor.forward"]
# keywords = "soft rounding quantization differentiable floor temperature half integer nan"
# symptoms = ["nan"]
#
# [[tool.gradwatch.owns]]
# apis = "tfb.Softfloor.forward"
# outcomes = "nan zero"
# points = "half"
# ///
"""Softfloor has a NaN gradient halfway between two whole numbers.

It joins its pieces there, and takes the logarithm of a difference that is exactly 0. `tf.where`
puts the right value in its place, but the backward pass still runs through the logarithm, whose
slope is infinite. The function is smooth on both sides, with equal slopes.
"""

import math

import tensorflow as tf
import tensorflow_probability as tfp

TEMPERATURE = 0.5


def gradient(prepare):
    x = tf.Variable(2.5, dtype=tf.float64)
    with tf.GradientTape() as tape:
        y = tfp.bijectors.Softfloor(tf.constant(TEMPERATURE, tf.float64)).forward(prepare(x))
    return {"x": tape.gradient(y, x)}


def repro():
    return gradient(tf.convert_to_tensor)


def fix():
    """Move such inputs by a little: 1e-7 in float64, or 1e-3 in float32."""
    return gradient(lambda x: x + 1e-7 * tf.cast(tf.equal(x - tf.floor(x), 0.5), x.dtype))


def expected():
    # Each piece is a sigmoid over [-0.5, 0.5], scaled to rise by 1.
    edge = 1 / (1 + math.exp(-0.5 / TEMPERATURE))
    return {"x": edge * (1 - edge) / TEMPERATURE / (2 * edge - 1)}


if __name__ == "__main__":
    print(repro())
