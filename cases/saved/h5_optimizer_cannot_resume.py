# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.models.load_model", "keras.Model.save"]
# keywords = "hdf5 legacy format continue training checkpoint ModelCheckpoint fit after load_model"
# symptoms = [
#   "raises ValueError: Unknown variable",
#   "raises NotImplementedError: numpy() is only available when eager execution is enabled",
# ]
# eager = false
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""A model loaded from an .h5 file cannot go on training in Keras 3.

The loader builds the optimizer for an empty list of variables. The optimizer then refuses the
model's weights, which it has never seen. Some releases fail instead while they print the weight
for that message.
"""

import numpy as np
import tensorflow as tf


def resume_from(path):
    x, y = np.ones((1, 1)), np.zeros((1, 1))
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    model = tf.keras.Sequential([dense])
    model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.5), "mean_squared_error")
    model.train_on_batch(x, y)
    model.save(path)
    model = tf.keras.models.load_model(path)
    model.train_on_batch(x, y)
    return {"weight": model.get_weights()[0]}


def repro():
    return resume_from("model.h5")


def fix():
    """Save to a `.keras` file, which restores the optimizer with its state."""
    return resume_from("model.keras")


def expected():
    # The first step takes the weight from 1 to 0.8, and leaves a velocity of -0.2.
    return {"weight": [[0.8 - 0.5 * 0.2 - 0.1 * 1.6]]}


if __name__ == "__main__":
    print(repro())
