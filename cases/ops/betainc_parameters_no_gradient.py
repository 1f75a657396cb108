# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.math.betainc", "tfp.distributions.StudentT.cdf"]
# keywords = "None regularized incomplete beta function shape concentration degrees of freedom"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.math.betainc"
# outcomes = "none zero"
# arguments = "a b"
#
# [[tool.gradwatch.owns]]
# apis = "tfd.StudentT.cdf"
# outcomes = "wrong nan"
# arguments = "df"
# tensorflow = "<2.9"
# ///
"""`tf.math.betainc` gives `a` and `b` no gradient.

Its gradient function covers only `x`. If a parameter is also used elsewhere, as `df` is in the cdf
of an older TensorFlow Probability's StudentT, its gradient is not `None` but silently lacks this
share.
"""

import math

import tensorflow as tf

X = 0.5


def gradient(betainc):
    a = tf.Variable(1.5)
    with tf.GradientTape() as tape:
        cdf = betainc(tf.convert_to_tensor(a), tf.constant(1.0), tf.constant(X))
    return {"a": tape.gradient(cdf, a)}


def repro():
    return gradient(tf.math.betainc)


def fix():
    """Wrap the call in `tf.custom_gradient`, and take central differences in float64."""

    @tf.custom_gradient
    def betainc(*arguments):
        def moved(index, step):
            wide = [tf.cast(each, tf.float64) for each in arguments]
            wide[index] += step
            return tf.math.betainc(*wide)

        def backward(upstream):
            slopes = [(moved(index, 1e-6) - moved(index, -1e-6)) / 2e-6 for index in range(3)]
            return [upstream * tf.cast(slope, upstream.dtype) for slope in slopes]

        return tf.math.betainc(*arguments), backward

    return gradient(betainc)


def expected():
    # betainc(a, 1, x) is x**a.
    return {"a": X**1.5 * math.log(X)}


if __name__ == "__main__":
    print(repro())
