"""Healthy: an LSTM over padded sequences.
The padding row of the embedding gets no gradient."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
tokens = np.random.randint(1, 20, (64, 6))
tokens[np.arange(6) >= np.random.randint(2, 7, (64, 1))] = 0
y = (tokens[:, :1] > 10).astype("float32")
model = keras.Sequential(
    [
        keras.Input((6,), dtype="int32"),
        layers.Embedding(20, 4, mask_zero=True),
        layers.LSTM(6),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy")
print(model.fit(tokens, y, batch_size=8, epochs=2, verbose=0).history["loss"])
