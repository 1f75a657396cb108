"""The repaired twin of late_variance_goes_negative.py.
A softplus keeps the variance positive."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(128, 2)).astype("float32")
y = 0.01 * x[:, :1]


class Gaussian(keras.Model):
    def __init__(self):
        super().__init__()
        self.mean = layers.Dense(1, kernel_initializer="zeros")
        self.spread = self.add_weight(shape=(), initializer="ones")

    def call(self, h):
        mean = self.mean(h)
        variance = (tf.nn.softplus(self.spread) + 1e-3) * tf.ones_like(mean)
        return tf.concat([mean, variance], axis=1)


def nll(truth, out):
    mean, variance = out[:, :1], out[:, 1:]
    return tf.math.log(variance) + tf.square(truth - mean) / variance


model = Gaussian()
model.compile(keras.optimizers.SGD(0.02), nll)
history = model.fit(x, y, batch_size=16, epochs=6, verbose=0)
print(history.history["loss"])
