"""A VAE's latent space is not regularised.
The KL term is computed with NumPy, off the tape."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = tf.random.normal((48, 5))
encoder = keras.Sequential([keras.Input((5,)), layers.Dense(4)])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(5)])
weights = encoder.trainable_weights + decoder.trainable_weights
optimizer = keras.optimizers.Adam(0.03)


def divergence(mean, log_var):
    m, v = mean.numpy(), log_var.numpy()  # the cause
    return 0.5 * np.mean(np.exp(v) + m**2 - 1 - v)  # the cause


for _ in range(15):
    with tf.GradientTape() as tape:
        mean, log_var = tf.split(encoder(x), 2, axis=1)
        z = mean + tf.exp(log_var / 2) * tf.random.normal(mean.shape)
        kl = divergence(mean, log_var)
        loss = tf.reduce_mean(tf.square(decoder(z) - x)) + kl
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
print(float(loss), float(kl))
