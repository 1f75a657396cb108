# /// script
# # Earlier TFP has no ContinuousBernoulli.
# dependencies = ["tensorflow", "tensorflow-probability>=0.11"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/probability/pull/1512"]
# symptoms = ["nan"]
# ///
"""ContinuousBernoulli's mean has a NaN gradient for very negative logits.

The mean is 1 / (1 - exp(-logits)) - 1 / logits. The exponential overflows, which leaves the value
right, but the backward pass multiplies zero by infinity. The KL divergence uses the mean, and
fails with it. The first implementation went through the probability instead, and fails at both
ends.
"""

import tensorflow as tf
import tensorflow_probability as tfp


def repro():
    logits = tf.Variable(-100.0)
    with tf.GradientTape() as tape:
        mean = tfp.distributions.ContinuousBernoulli(logits=logits).mean()
    return tape.gradient(mean, {"logits": logits})


def fix():
    """Evaluate at positive logits only, and reflect: mean(-logits) is 1 - mean(logits)."""
    logits = tf.Variable(-100.0)
    with tf.GradientTape() as tape:
        positive = tf.where(logits < 0, -logits, logits)
        mean = tfp.distributions.ContinuousBernoulli(logits=positive).mean()
        mean = tf.where(logits < 0, 1 - mean, mean)
    return tape.gradient(mean, {"logits": logits})


def expected():
    # Only -1 / logits still varies this far out.
    return {"logits": 1 / 100.0**2}


if __name__ == "__main__":
    print(repro())
