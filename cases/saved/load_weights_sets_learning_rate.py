# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.Model.load_weights", "keras.Model.compile"]
# keywords = "fine-tune lower lr ignored overwritten reverts best checkpoint restore diverges"
# symptoms = ["wrong"]
# eager = false
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""load_weights replaces the learning rate that was just given to compile.

Keras 3 writes the optimizer's variables into a weights file, and the learning rate is one of
them. They are loaded whenever the optimizer has as many: plain SGD always does, and an optimizer
with momentum does once it has taken a step.
"""

import numpy as np
import tensorflow as tf


def saved_model():
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    model = tf.keras.Sequential([dense])
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    model.train_on_batch(np.ones((1, 1)), np.ones((1, 1)))
    model.save_weights("model.weights.h5")
    return model


def step(model):
    model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1)))
    return {"change": model.get_weights()[0] - 1}


def repro():
    model = saved_model()
    model.compile(tf.keras.optimizers.SGD(0.01), "mse")
    model.load_weights("model.weights.h5")
    return step(model)


def fix():
    """Load the weights first, and compile with the new optimizer afterwards."""
    model = saved_model()
    model.load_weights("model.weights.h5")
    model.compile(tf.keras.optimizers.SGD(0.01), "mse")
    return step(model)


def expected():
    return {"change": [[-0.01 * 2]]}


if __name__ == "__main__":
    print(repro())
