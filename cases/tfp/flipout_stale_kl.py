# /// script
# # In earlier TFP no variational layer works eagerly, which is tfp/flipout_gradients_missing.
# dependencies = ["tensorflow", "tensorflow-probability>=0.8"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/probability/issues/621"]
# symptoms = ["none"]
# ///
"""A Flipout convolution's KL term has no gradient after the first call.

The layer adds its KL loss once, and sets a flag so as not to add it again. Keras clears eager
losses on every call, so from the second step on the term is gone. Nothing is raised, and the
posterior trains without its prior.
"""

import tensorflow as tf
import tensorflow_probability as tfp


def built_convolution(**options):
    layer = tfp.layers.Convolution1DFlipout(1, 1, **options)
    layer(tf.ones([1, 2, 1]))
    mean = layer.trainable_variables[0]
    mean.assign([[[0.5]]])
    return layer, mean


def repro():
    layer, mean = built_convolution()
    with tf.GradientTape() as tape:
        layer(tf.ones([1, 2, 1]))
        kl = tf.reduce_sum(layer.losses)
    return tape.gradient(kl, {"kernel_mean": mean})


def fix():
    """Pass `kernel_divergence_fn=None`, and compute the KL term yourself inside the tape."""
    layer, mean = built_convolution(kernel_divergence_fn=None)
    with tf.GradientTape() as tape:
        layer(tf.ones([1, 2, 1]))
        kl = layer.kernel_posterior.kl_divergence(layer.kernel_prior)
    return tape.gradient(kl, {"kernel_mean": mean})


def expected():
    # Against a standard normal prior, the mean contributes mean**2 / 2.
    return {"kernel_mean": [[[0.5]]]}


if __name__ == "__main__":
    print(repro())
