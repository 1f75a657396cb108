"""The first loss is finite, and the weights are NaN after one step.
tf.where hides missing labels in the forward pass only."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 3)).astype("float32")
y = x[:, :2].copy()
y[::2, 1] = np.nan


def masked_mse(truth, out):
    missing = tf.math.is_nan(truth)
    squared = tf.square(truth - out)  # the cause
    return tf.reduce_mean(tf.where(missing, 0.0, squared), axis=-1)  # the cause


model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
model.compile(keras.optimizers.Adam(0.05), masked_mse)
print(model.fit(x, y, batch_size=16, epochs=3, verbose=0).history["loss"])
