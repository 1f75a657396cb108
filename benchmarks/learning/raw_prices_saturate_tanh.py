"""The first layer never changes, and the loss stalls.
Prices in the millions saturate every tanh."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
price = np.random.uniform(2e6, 9e6, (128, 1)).astype("float32")
expensive = (price > 5.5e6).astype("float32")
features = price  # the cause
inputs = keras.Input((1,))
h = layers.Dense(6, activation="tanh")(inputs)  # the cause
model = keras.Model(inputs, layers.Dense(1, activation="sigmoid")(h))
model.compile(keras.optimizers.SGD(0.3), "binary_crossentropy")
print(model.fit(features, expensive, batch_size=16, epochs=3, verbose=0).history["loss"])
