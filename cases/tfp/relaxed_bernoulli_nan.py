# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/probability/issues/1393"]
# symptoms = ["nan"]
# ///
"""A RelaxedBernoulli sample that saturates at 1 has a NaN gradient.

The `Sigmoid` bijector uses `tf.where` to switch to exp(x) for very negative x. A low temperature
makes x large instead, and that unused branch overflows, so the backward pass multiplies zero by
infinity. The true gradient is too small for a float: 0.
"""

import tensorflow as tf
import tensorflow_probability as tfp

TEMPERATURE = 0.01


def repro():
    logits = tf.Variable(20.0)
    with tf.GradientTape() as tape:
        sample = tfp.distributions.RelaxedBernoulli(TEMPERATURE, logits=logits).sample()
    return tape.gradient(sample, {"logits": logits})


def fix():
    """Draw from the underlying `Logistic` distribution, and apply `tf.sigmoid` yourself."""
    logits = tf.Variable(20.0)
    with tf.GradientTape() as tape:
        sample = tf.sigmoid(tfp.distributions.Logistic(logits, 1.0).sample() / TEMPERATURE)
    return tape.gradient(sample, {"logits": logits})


def expected():
    return {"logits": 0.0}


if __name__ == "__main__":
    print(repro())
