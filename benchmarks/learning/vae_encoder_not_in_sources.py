"""A VAE's KL term never changes.
Its train_step differentiates with respect to the decoder alone."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 6)).astype("float32")


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = keras.Sequential([keras.Input((6,)), layers.Dense(4)])
        self.decoder = keras.Sequential([keras.Input((2,)), layers.Dense(6)])

    def train_step(self, batch):
        with tf.GradientTape() as tape:
            mean, log_var = tf.split(self.encoder(batch), 2, axis=1)
            z = mean + tf.exp(0.5 * log_var) * tf.random.normal(tf.shape(mean))
            kl = 0.5 * tf.reduce_mean(tf.exp(log_var) + mean**2 - 1.0 - log_var)
            loss = tf.reduce_mean(tf.square(self.decoder(z) - batch)) + kl
        weights = self.decoder.trainable_weights  # the cause
        grads = tape.gradient(loss, weights)  # the cause
        self.optimizer.apply_gradients(zip(grads, weights))
        return {"total": loss, "kl": kl}


vae = VAE()
vae.compile(optimizer=keras.optimizers.Adam(0.02))
print(vae.fit(x, batch_size=16, epochs=3, verbose=0).history)
