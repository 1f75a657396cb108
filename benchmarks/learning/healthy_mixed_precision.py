"""Healthy: mixed_float16 with dynamic loss scaling.
The first steps overflow and are skipped, until the scale is low enough."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
keras.mixed_precision.set_global_policy("mixed_float16")
x = np.random.normal(size=(128, 4)).astype("float32")
y = 5.0 * x[:, :1] + 3.0
model = keras.Sequential(
    [keras.Input((4,)), layers.Dense(8, activation="relu"), layers.Dense(1, dtype="float32")]
)
model.compile(
    keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(0.05), initial_scale=2.0**20), "mse"
)
print(model.fit(x, y, batch_size=16, epochs=5, verbose=0).history["loss"])
