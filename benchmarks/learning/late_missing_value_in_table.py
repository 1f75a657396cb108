"""The loss turns NaN in the middle of the first epoch.
One row of the table has a missing value."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
table = np.random.normal(size=(256, 4)).astype("float32")
y = table[:, :1] * 2
table[200, 2] = np.nan  # the cause
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.02), "mse")
history = model.fit(table, y, batch_size=16, epochs=2, shuffle=False, verbose=0)  # the cause
print(history.history["loss"])
