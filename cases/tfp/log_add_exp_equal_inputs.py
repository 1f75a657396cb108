# /// script
# # log_add_exp is new in 0.8.
# dependencies = ["tensorflow", "tensorflow-probability>=0.8"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.math.log_add_exp", "tfp.bijectors.Softfloor.forward"]
# keywords = "logaddexp log sum exp tie same values mixture soft rounding"
# symptoms = ["zero"]
#
# [[tool.gradwatch.owns]]
# apis = "tfp.math.log_add_exp"
# outcomes = "wrong zero"
# points = "equal one two half minus_one zero one_zero"
#
# [[tool.gradwatch.owns]]
# apis = "tfb.Softfloor.forward"
# outcomes = "wrong zero"
# points = "one two minus_one zero one_zero"
# tensorflow = "<2.3"
# ///
"""`tfp.math.log_add_exp` has a wrong gradient when its arguments are equal.

It adds the maximum and a function of the absolute difference. At a tie the maximum sends the whole
gradient to the first argument, and `abs`, which should correct that, has a gradient of 0. Softfloor
meets this tie at whole numbers.
"""

import tensorflow as tf
import tensorflow_probability as tfp


def gradient(log_add_exp):
    x, y = tf.Variable(1.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        total = log_add_exp(x, y)
    return tape.gradient(total, {"x": x, "y": y})


def repro():
    return gradient(tfp.math.log_add_exp)


def fix():
    """Stack the two arguments and use `tf.reduce_logsumexp`."""
    return gradient(lambda x, y: tf.reduce_logsumexp(tf.stack([x, y]), 0))


def expected():
    return {"x": 0.5, "y": 0.5}


if __name__ == "__main__":
    print(repro())
