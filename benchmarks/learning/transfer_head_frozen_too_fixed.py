"""The repaired twin of transfer_head_frozen_too.py.
Only the base is frozen, and it has weights that were loaded."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 6)).astype("float32")
y = (x[:, :1] > 0).astype("float32")
base = keras.Sequential([keras.Input((6,)), layers.Dense(16, activation="tanh")])
base.set_weights([x[:16].T, np.zeros(16)])
inputs = keras.Input((6,))
model = keras.Model(inputs, layers.Dense(1, activation="sigmoid")(base(inputs)))
for layer in base.layers:
    layer.trainable = False
model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy")
print(model.fit(x, y, batch_size=16, epochs=3, verbose=0).history["loss"])
