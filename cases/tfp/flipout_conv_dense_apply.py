# /// script
# # Earlier TFP fails sooner, which is tfp/flipout_gradients_missing.
# dependencies = ["tensorflow", "tensorflow-probability>=0.8"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.layers.Convolution1DFlipout", "tfp.layers.DenseFlipout"]
# keywords = "bayesian neural network cnn variational elbo divergence custom loop empty"
# upstream = ["https://github.com/tensorflow/probability/issues/621"]
# symptoms = ["raises TypeError: Can not convert a NoneType into a Tensor or Operation", "none"]
# ///
"""A Flipout convolution's stale KL term breaks apply_gradients, or has no gradient.

The convolution adds its KL loss on its first call only. When the input shape is known, that is the
symbolic call that builds the model, so `model.losses` keeps a graph tensor. The gradients that
pass through the scaled sum of losses, those of `DenseFlipout`, turn symbolic, and the optimizer
fails when it groups their updates with the eager ones. When the first call is eager, the term is
gone from the second on. Nothing is raised, and the posterior trains without its prior.
"""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

try:
    import tf_keras as keras  # TFP's layers are Keras 2 layers.
except ImportError:
    keras = tf.keras


def train_step(convolution, dense, extra_loss=lambda: 0.0):
    embedding = keras.layers.Embedding(4, 2, input_length=3)
    model = keras.Sequential([embedding, convolution, keras.layers.GlobalMaxPooling1D(), dense])
    before = model.get_weights()
    with tf.GradientTape() as tape:
        labels = tfp.distributions.Bernoulli(logits=model(tf.constant([[1, 2, 3]])))
        kl_per_example = (sum(model.losses) + extra_loss()) / 100
        loss = kl_per_example - tf.reduce_mean(labels.log_prob([[1]]))
    gradients = tape.gradient(loss, model.trainable_variables)
    keras.optimizers.Adam().apply_gradients(zip(gradients, model.trainable_variables))
    moved = [np.any(weight != before[i]) for i, weight in enumerate(model.get_weights())]
    return {"loss": loss, "every_weight_moved": all(moved)}


def repro():
    return train_step(tfp.layers.Convolution1DFlipout(2, 2), tfp.layers.DenseFlipout(1))


def repro_second_call():
    """The layer is called eagerly, twice, and the second call adds no KL term."""
    layer = tfp.layers.Convolution1DFlipout(1, 1)
    layer(tf.ones([1, 2, 1]))
    mean = layer.trainable_variables[0]
    mean.assign([[[0.5]]])
    with tf.GradientTape() as tape:
        layer(tf.ones([1, 2, 1]))
        kl = tf.reduce_sum(layer.losses)
    return tape.gradient(kl, {"kernel_mean": mean})


def fix():
    """Pass `kernel_divergence_fn=None` to the convolution, and add its KL term inside the tape."""
    convolution = tfp.layers.Convolution1DFlipout(2, 2, kernel_divergence_fn=None)

    def kl():
        return convolution.kernel_posterior.kl_divergence(convolution.kernel_prior)

    return train_step(convolution, tfp.layers.DenseFlipout(1), kl)


def nonfix_convolution_alone():
    """Replace `DenseFlipout` with `Dense`. The convolution's KL term is still symbolic."""
    return train_step(tfp.layers.Convolution1DFlipout(2, 2), keras.layers.Dense(1))


def control_dense_flipout():
    """`DenseFlipout` is innocent: after a plain convolution it trains."""
    return train_step(keras.layers.Conv1D(2, 2), tfp.layers.DenseFlipout(1))


def expected_repro_second_call():
    # Against a standard normal prior, the mean contributes mean**2 / 2.
    return {"kernel_mean": [[[0.5]]]}


if __name__ == "__main__":
    print(repro())
