# /// script
# # These functions are new in 0.12.
# dependencies = ["tensorflow", "tensorflow-probability>=0.12"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tfp.math.bessel_ive", "tfp.math.log_bessel_kve"]
# keywords = "None modified bessel function order smoothness nu matern kernel"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.{bessel_ive,log_bessel_kve}"
# outcomes = "none"
# arguments = "v"
# ///
"""TensorFlow Probability's Bessel functions give their order no gradient.

They have a custom gradient, which covers only the argument `z`, and returns `None` for the order
`v`.
"""

import math

import tensorflow as tf
import tensorflow_probability as tfp

ORDER, Z = 1.25, 2.0


def gradient(bessel):
    order = tf.Variable(ORDER, dtype=tf.float64)
    with tf.GradientTape() as tape:
        value = bessel(tf.convert_to_tensor(order), tf.constant(Z, tf.float64))
    return {"order": tape.gradient(value, order)}


def repro():
    return gradient(tfp.math.bessel_ive)


def fix():
    """Supply the order's gradient by a central difference in float64, with `tf.custom_gradient`."""

    def bessel(order, z):
        @tf.custom_gradient
        def by_order(v):
            slope = (tfp.math.bessel_ive(v + 1e-5, z) - tfp.math.bessel_ive(v - 1e-5, z)) / 2e-5
            return tf.zeros_like(slope), lambda upstream: upstream * slope

        return tfp.math.bessel_ive(tf.stop_gradient(order), z) + by_order(order)

    return gradient(bessel)


def expected():
    def series(v):
        terms = (
            (Z / 2) ** (2 * k + v) / math.gamma(k + 1) / math.gamma(k + v + 1) for k in range(30)
        )
        return math.exp(-Z) * sum(terms)

    return {"order": (series(ORDER + 1e-6) - series(ORDER - 1e-6)) / 2e-6}


if __name__ == "__main__":
    print(repro())
