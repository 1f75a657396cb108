"""Healthy: a causal transformer block.
The bias of the attention keys has no effect on the loss."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
tokens = np.random.randint(0, 10, (64, 5))
inputs = keras.Input((5,), dtype="int32")
h = layers.Embedding(10, 8)(inputs)
h = layers.LayerNormalization()(h + layers.MultiHeadAttention(2, 4)(h, h, use_causal_mask=True))
h = layers.LayerNormalization()(h + layers.Dense(8)(layers.Dense(16, activation="gelu")(h)))
model = keras.Model(inputs, layers.Dense(10)(h))
model.compile(
    keras.optimizers.SGD(0.1), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
)
print(model.fit(tokens, (tokens + 1) % 10, batch_size=8, epochs=2, verbose=0).history["loss"])
