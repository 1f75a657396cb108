"""The repaired twin of layers_in_module_global.py.
The model owns its blocks."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 4)).astype("float32")
y = x[:, :1] * x[:, 1:2]
BLOCKS = {"middle": layers.Dense(8, activation="relu")}
BLOCKS["middle"].build((None, 8))


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.stem = layers.Dense(8)
        self.middle = BLOCKS["middle"]
        self.head = layers.Dense(1)

    def call(self, h):
        h = self.stem(h)
        h = self.middle(h)
        return self.head(h)


model = Net()
model.compile(keras.optimizers.Adam(0.03), "mse")
print(model.fit(x, y, batch_size=16, epochs=4, verbose=0).history["loss"])
