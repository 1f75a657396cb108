"""A recommender predicts one star for everything.
Its scores start near 0, and are clipped to the range 1 to 5."""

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
        return tf.clip_by_value(score, 1.0, 5.0)  # the cause


model = Recommender()
model.compile(keras.optimizers.Adam(0.05), "mse")
print(model.fit((users, films), stars, batch_size=16, epochs=4, verbose=0).history["loss"])
