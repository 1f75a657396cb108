# /// script
# # ForwardAccumulator is new in 2.1.
# dependencies = ["tensorflow>=2.1"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.custom_gradient", "tf.autodiff.ForwardAccumulator", "tfp.math.betainc"]
# keywords = "jvp jacobian vector product forwardprop differs from tape reverse erfcx dawsn"
# symptoms = ["zero"]
# requires.repro_betainc = ["tensorflow-probability>=0.17"]
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.betainc tfd.{Beta,NegativeBinomial}.cdf"
# outcomes = "zero"
# modes = "forward"
# arguments = "a b concentration0 concentration1 total_count"
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.{dawsn,erfcx,logerfc,logerfcx,owens_t}"
# outcomes = "wrong zero"
# modes = "forward"
# points = "zero one_zero one minus_one a=0 a=1"
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.log_cosh tfb.Sinh.forward_log_det_jacobian tfd.{JohnsonSU,SinhArcsinh}.log_prob"
# outcomes = "nan wrong"
# modes = "forward"
# points = "equal zero one two half minus_one one_zero"
#
# [[tool.gradwatch.owns]]
# apis = "tfd.{Beta,StudentT}.entropy tfd.{Beta,BetaBinomial,NegativeBinomial}.log_prob"
# outcomes = "wrong zero"
# modes = "forward"
# points = "equal half one two df=1 total_count=1 total_count=2"
# tensorflow = "<2.5"
#
# [[tool.gradwatch.owns]]
# apis = "tfd.StudentT.cdf"
# outcomes = "wrong"
# modes = "forward"
# arguments = "df"
# tensorflow = ">=2.9,<2.11"
# ///
"""Forward mode ignores a custom gradient, and differentiates the function's body.

The accumulator follows the ops inside the function, and keeps the tangent that they give its
result. The custom gradient counts only if they give none. TensorFlow Probability's special
functions rely on custom gradients, so `betainc` gets a derivative of zero by its parameters.
"""

import math

import tensorflow as tf


def derivative(function, point):
    x = tf.constant(point)
    with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
        y = function(x)
    return {"x": accumulator.jvp(y)}


@tf.custom_gradient
def softplus(x):
    # The kinks cancel in the value, but would give a slope of 0 at 0.
    value = tf.nn.relu(x) + tf.math.log1p(tf.exp(-tf.abs(x)))
    return value, lambda upstream: upstream * tf.sigmoid(x)


def repro():
    return derivative(softplus, 0.0)


def repro_betainc():
    """`tfp.math.betainc`, by its first parameter."""
    import tensorflow_probability as tfp

    return derivative(lambda a: tfp.math.betainc(a, 1.0, 0.25), 2.0)


def fix():
    """Wrap the function in `tf.function`, and keep the accumulator outside it.

    This mends `tfp.math.betainc` too, but `tfp.math.erfcx` then raises. For that, use a tape.
    """
    return derivative(tf.function(softplus), 0.0)


def expected():
    return {"x": 0.5}


def expected_repro_betainc():
    # betainc(a, 1, x) is x**a.
    return {"x": 0.25**2 * math.log(0.25)}


if __name__ == "__main__":
    print(repro())
