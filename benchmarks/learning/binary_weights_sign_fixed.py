"""The repaired twin of binary_weights_sign.py.
A straight-through estimator carries the gradient."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(128, 8)).astype("float32")
y = x @ np.sign(np.random.normal(size=(8, 1))).astype("float32")


class BinaryDense(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], 4), initializer="random_normal")

    def call(self, h):
        w = tf.convert_to_tensor(self.kernel)
        binary = w + tf.stop_gradient(tf.sign(w) - w)
        return tf.matmul(h, binary)


model = keras.Sequential([keras.Input((8,)), BinaryDense(), layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.02), "mse")
print(model.fit(x, y, batch_size=16, epochs=4, verbose=0).history["loss"])
