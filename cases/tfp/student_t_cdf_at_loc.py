# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.distributions.StudentT.cdf"]
# keywords = "t distribution median centre copula censored incomplete beta nan"
# symptoms = ["nan"]
#
# [[tool.gradwatch.owns]]
# apis = "tfd.StudentT.cdf"
# outcomes = "nan"
# points = "zero"
# tensorflow = "<2.11"
# ///
"""StudentT's cdf has a NaN gradient where x equals loc.

It is an incomplete beta function of df / (df + t**2), whose slope is infinite where that ratio is
1. The chain rule multiplies that by the ratio's slope, which is 0.
"""

import math

import tensorflow as tf
import tensorflow_probability as tfp

DF = 3.0


def gradient(cdf):
    loc = tf.Variable(0.0)
    with tf.GradientTape() as tape:
        probability = cdf(-loc)
    return {"loc": tape.gradient(probability, loc)}


def repro():
    return gradient(tfp.distributions.StudentT(DF, 0.0, 1.0).cdf)


def fix():
    """Standardize x yourself, and use the tangent where the result is 0."""
    standard = tfp.distributions.StudentT(DF, 0.0, 1.0)

    def cdf(t):
        is_centre = tf.equal(t, 0.0)
        elsewhere = standard.cdf(tf.where(is_centre, tf.ones_like(t), t))
        return tf.where(is_centre, 0.5 + t * standard.prob(0.0), elsewhere)

    return gradient(cdf)


def expected():
    return {"loc": -2 / (math.pi * math.sqrt(DF))}


if __name__ == "__main__":
    print(repro())
