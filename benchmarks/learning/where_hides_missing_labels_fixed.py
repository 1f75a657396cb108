"""The repaired twin of where_hides_missing_labels.py.
The labels are replaced before they are used."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 3)).astype("float32")
y = x[:, :2].copy()
y[::2, 1] = np.nan


def masked_mse(truth, out):
    missing = tf.math.is_nan(truth)
    truth = tf.where(missing, 0.0, truth)
    squared = tf.square(truth - out)
    return tf.reduce_mean(tf.where(missing, 0.0, squared), axis=-1)


model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
model.compile(keras.optimizers.Adam(0.05), masked_mse)
print(model.fit(x, y, batch_size=16, epochs=3, verbose=0).history["loss"])
