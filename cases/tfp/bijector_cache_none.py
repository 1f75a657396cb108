# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#     "https://github.com/tensorflow/probability/issues/1190",
#     "https://github.com/tensorflow/probability/issues/999",
# ]
# symptoms = ["none"]
# ///
"""A transformed distribution's log_prob has no gradient at its own sample.

A bijector remembers which input gave each output. Handed the very tensor that `sample` returned,
`log_prob` takes the noise behind it from that cache instead of inverting the bijector, so no op
reads the sample. The multivariate normals are transformed distributions too.
"""

import tensorflow as tf
import tensorflow_probability as tfp


def score_over_x(normal, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        log_prob = normal.log_prob(x)
    score = tape.gradient(log_prob, x)
    return {"score_over_x": None if score is None else score / x}


def repro():
    normal = tfp.distributions.MultivariateNormalTriL(scale_tril=2 * tf.eye(2))
    return score_over_x(normal, normal.sample())


def fix():
    """Evaluate `log_prob` on a second instance of the distribution, whose cache is empty."""
    normal = tfp.distributions.MultivariateNormalTriL(scale_tril=2 * tf.eye(2))
    return score_over_x(normal.copy(), normal.sample())


def fix_copy_sample():
    """Copy the sample with `tf.identity`. This fails where the cache compares tensors by value."""
    normal = tfp.distributions.MultivariateNormalTriL(scale_tril=2 * tf.eye(2))
    return score_over_x(normal, tf.identity(normal.sample()))


def expected():
    # The gradient is -x / variance, whichever x is drawn.
    return {"score_over_x": [-0.25, -0.25]}


if __name__ == "__main__":
    print(repro())
