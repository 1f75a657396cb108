"""Healthy: LoRA on a frozen layer, and a residual branch that starts at zero.
Some gradients are zero at first, by design."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 6)).astype("float32")
y = x[:, :2] - x[:, 2:4]


class LoRA(layers.Layer):
    def __init__(self):
        super().__init__()
        self.base = layers.Dense(8, trainable=False)
        self.down = layers.Dense(2, use_bias=False)
        self.up = layers.Dense(8, use_bias=False, kernel_initializer="zeros")

    def call(self, h):
        return self.base(h) + self.up(self.down(h))


inputs = keras.Input((6,))
h = LoRA()(inputs)
h = h + layers.Dense(8, kernel_initializer="zeros")(layers.Dense(8, activation="gelu")(h))
model = keras.Model(inputs, layers.Dense(2, kernel_initializer="zeros")(h))
model.compile(keras.optimizers.Adam(0.02), "mse")
print(model.fit(x, y, batch_size=16, epochs=3, verbose=0).history["loss"])
