"""The repaired twin of zero_kernels_relu.py.
The hidden kernel starts at random values."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(128, 6)).astype("float32")
y = x[:, :3].argmax(1)
model = keras.Sequential(
    [
        keras.Input((6,)),
        layers.Dense(16, activation="relu", kernel_initializer="he_normal"),
        layers.Dense(3, activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.03), "sparse_categorical_crossentropy")
print(model.fit(x, y, batch_size=16, epochs=3, verbose=0).history["loss"])
