"""Healthy: a cosine schedule that warms up from a rate of zero.
The first step moves nothing, and the next few move very little."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(128, 4)).astype("float32")
y = x[:, :1] - x[:, 1:2]
schedule = keras.optimizers.schedules.CosineDecay(
    0.0, decay_steps=100, warmup_target=0.02, warmup_steps=40
)
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, activation="relu"), layers.Dense(1)])
model.compile(keras.optimizers.AdamW(schedule), "mse")
print(model.fit(x, y, batch_size=8, epochs=5, verbose=0).history["loss"])
