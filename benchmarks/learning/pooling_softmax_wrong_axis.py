"""Attention pooling gives every time step the same weight.
The softmax runs over the last axis, which has length one."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(128, 5, 3)).astype("float32")
y = x[:, :, 0].max(1, keepdims=True)


def pool(pair):
    values, scores = pair
    weights = tf.nn.softmax(scores)  # the cause
    return tf.reduce_sum(values * weights, axis=1)


inputs = keras.Input((5, 3))
scores = layers.Dense(1, use_bias=False)(inputs)
pooled = layers.Lambda(pool, output_shape=(3,))([inputs, scores])
model = keras.Model(inputs, layers.Dense(1)(pooled))
model.compile(keras.optimizers.Adam(0.05), "mse")
print(model.fit(x, y, batch_size=16, epochs=4, verbose=0).history["loss"])
