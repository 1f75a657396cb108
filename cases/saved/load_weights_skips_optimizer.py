# /// script
# # Before 2.12 save_weights has no .weights.h5 format.
# dependencies = ["tensorflow>=2.12"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.Model.load_weights", "keras.Model.save_weights"]
# keywords = "Skipping variable loading for optimizer warning resume checkpoint adam moments reset"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""load_weights does not restore the state of an optimizer that has not yet stepped.

A `.weights.h5` file holds the optimizer's variables too, but an optimizer creates its own only
when it is built, at its first step. Until then the saved momentum has nowhere to go.
"""

import numpy as np
import tensorflow as tf


def compiled():
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    model = tf.keras.Sequential([tf.keras.Input((1,)), dense])
    model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.5), "mse")
    return model


def resume_in(model):
    x, y, first = np.ones((1, 1)), np.zeros((1, 1)), compiled()
    first.train_on_batch(x, y)
    first.save_weights("model.weights.h5")
    model.load_weights("model.weights.h5")
    model.train_on_batch(x, y)
    return {"weight": model.get_weights()[0]}


def repro():
    return resume_in(compiled())


def fix():
    """Build the optimizer for the model's trainable variables before loading."""
    model = compiled()
    model.optimizer.build(model.trainable_variables)
    return resume_in(model)


def expected():
    # The first step takes the weight from 1 to 0.8, and leaves a velocity of -0.2.
    return {"weight": [[0.8 - 0.5 * 0.2 - 0.1 * 1.6]]}


if __name__ == "__main__":
    print(repro())
