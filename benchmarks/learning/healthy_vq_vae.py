"""Healthy: a VQ-VAE with a straight-through estimator.
argmin and stop_gradient cut paths on purpose."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 6)).astype("float32")


class Quantiser(layers.Layer):
    def build(self, shape):
        self.codes = self.add_weight(shape=(16, shape[-1]), initializer="glorot_uniform")

    def call(self, z):
        codes = tf.convert_to_tensor(self.codes)
        nearest = tf.argmin(tf.reduce_sum(tf.square(z[:, None] - codes[None]), axis=-1), axis=1)
        q = tf.one_hot(nearest, 16) @ codes
        commitment = tf.reduce_mean(tf.square(tf.stop_gradient(q) - z))
        self.add_loss(0.25 * commitment + tf.reduce_mean(tf.square(q - tf.stop_gradient(z))))
        return z + tf.stop_gradient(q - z)

    def compute_output_shape(self, shape):
        return shape


model = keras.Sequential([keras.Input((6,)), layers.Dense(3), Quantiser(), layers.Dense(6)])
model.compile(keras.optimizers.Adam(0.02), "mse")
print(model.fit(x, x, batch_size=16, epochs=3, verbose=0).history["loss"])
