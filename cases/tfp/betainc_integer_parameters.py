# /// script
# # Earlier TFP has no betainc of its own.
# dependencies = ["tensorflow", "tensorflow-probability>=0.17"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.math.betainc", "tfp.distributions.Beta.cdf"]
# keywords = "regularized incomplete beta function integer concentration alpha inaccurate"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.betainc tfd.{Beta,NegativeBinomial}.cdf"
# outcomes = "wrong"
# points = "one two b=1 total_count=1"
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.betainc tfd.Beta.cdf"
# outcomes = "wrong"
# modes = "second"
# points = "a=1 concentration0=1"
# ///
"""`tfp.math.betainc` can have a wrong gradient when its parameters are whole numbers.

For some inputs the gradient sums a power series and its derivatives, and stops once the terms
vanish. With a whole parameter they soon are exactly zero, while their derivatives are not.
The loop runs until a whole batch is done, so other elements can hide the error.
"""

import math

import tensorflow as tf
import tensorflow_probability as tfp

X = 0.5


def repro():
    a = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        cdf = tfp.math.betainc(a, 1.0, X)
    return tape.gradient(cdf, {"a": a})


def repro_beta_cdf():
    """Through the cdf of a Beta distribution that starts out uniform."""
    a = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        cdf = tfp.distributions.Beta(a, 1.0).cdf(X)
    return tape.gradient(cdf, {"a": a})


def fix():
    """Work in float64, and add 1e-7 to both parameters."""
    a = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        cdf = tfp.math.betainc(tf.cast(a, tf.float64) + 1e-7, 1.0 + 1e-7, X)
    return tape.gradient(cdf, {"a": a})


def expected():
    # betainc(a, 1, x) is x**a.
    return {"a": X * math.log(X)}


if __name__ == "__main__":
    print(repro())
