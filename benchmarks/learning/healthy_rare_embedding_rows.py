"""Healthy: matrix factorisation with large tables.
Most rows are not used in any given batch."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
users, items = np.minimum(np.random.zipf(1.5, (2, 128)), 1999).astype("int32")
clicked = ((users + items) % 2).astype("float32")[:, None]
u, i = keras.Input((), dtype="int32"), keras.Input((), dtype="int32")
score = layers.Dot(axes=1)([layers.Embedding(2000, 4)(u), layers.Embedding(2000, 4)(i)])
model = keras.Model([u, i], score + layers.Embedding(2000, 1, embeddings_initializer="zeros")(i))
model.compile(keras.optimizers.Adagrad(0.5), keras.losses.BinaryCrossentropy(from_logits=True))
print(model.fit([users, items], clicked, batch_size=16, epochs=3, verbose=0).history["loss"])
