"""The repaired twin of late_missing_value_in_table.py.
The missing value is filled in."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
table = np.random.normal(size=(256, 4)).astype("float32")
y = table[:, :1] * 2
table[200, 2] = np.nan
table = np.nan_to_num(table)
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.02), "mse")
history = model.fit(table, y, batch_size=16, epochs=2, shuffle=False, verbose=0)
print(history.history["loss"])
