# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.distributions.StudentT.log_prob"]
# keywords = "degrees of freedom single precision cancellation nearly normal robust regression"
# symptoms = ["wrong"]
# rtol = 0.001
#
# [[tool.gradwatch.owns]]
# apis = "tfd.StudentT.log_prob"
# outcomes = "wrong"
# dtypes = "float32"
# points = "huge df=huge"
# arguments = "df"
# ///
"""In float32, StudentT's log_prob has a wrong gradient by a large `df`.

The true gradient falls with 1 / df**2. That of the normalizer is a difference of two digamma
values, which grow with log(df), so their rounding errors outweigh it.
"""

import tensorflow as tf
import tensorflow_probability as tfp

DF, X = 1e5, 3.0


def gradient(dtype):
    df = tf.Variable(DF)
    with tf.GradientTape() as tape:
        loc, scale, x = (tf.constant(each, dtype) for each in (0.0, 1.0, X))
        log_prob = tfp.distributions.StudentT(tf.cast(df, dtype), loc, scale).log_prob(x)
    return {"df": tape.gradient(log_prob, df)}


def repro():
    return gradient(tf.float32)


def fix():
    """Build the distribution in float64."""
    return gradient(tf.float64)


def expected():
    # The first term by which log_prob differs from a normal's is (x**4 - 2 x**2 - 1) / (4 df).
    return {"df": -(X**4 - 2 * X**2 - 1) / (4 * DF**2)}


if __name__ == "__main__":
    print(repro())
