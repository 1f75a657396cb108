"""The repaired twin of ratings_clipped_in_model.py.
A scaled sigmoid keeps the scores in range."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
users, films = np.random.randint(0, 10, (2, 128))
stars = (1 + (users % 3) + (films % 3)).astype("float32")


class Recommender(keras.Model):
    def __init__(self):
        super().__init__()
        self.users = layers.Embedding(10, 4)
        self.films = layers.Embedding(10, 4)

    def call(self, pair):
        score = tf.reduce_sum(self.users(pair[0]) * self.films(pair[1]), axis=-1)
        return 1.0 + 4.0 * tf.sigmoid(score)


model = Recommender()
model.compile(keras.optimizers.Adam(0.05), "mse")
print(model.fit((users, films), stars, batch_size=16, epochs=4, verbose=0).history["loss"])
