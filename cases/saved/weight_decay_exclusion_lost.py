# /// script
# # keras.optimizers.AdamW is new in 2.12.
# dependencies = ["tensorflow>=2.12"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.optimizers.AdamW", "keras.models.load_model"]
# keywords = "exclude_from_weight_decay resume checkpoint bias layer norm gamma shrinks no_decay"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""Weights that were excluded from weight decay are decayed after loading.

The list given to `exclude_from_weight_decay` is not in the optimizer's configuration, so it is
not saved. The loaded optimizer is already built, and then refuses to be given the list again.
"""

import numpy as np
import tensorflow as tf


def compiled():
    dense = tf.keras.layers.Dense(1, bias_initializer="ones")
    model = tf.keras.Sequential([tf.keras.Input((1,)), dense])
    optimizer = tf.keras.optimizers.AdamW(0.1, weight_decay=0.5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    model.compile(optimizer, "mse")
    model.optimizer.build(model.trainable_variables)
    return model


def step_without_gradient(model):
    model.train_on_batch(np.zeros((1, 1)), np.ones((1, 1)))
    return {"bias": model.get_weights()[1]}


def repro():
    compiled().save("model.keras")
    return step_without_gradient(tf.keras.models.load_model("model.keras"))


def fix():
    """Create the model and its optimizer in code, build both, and call `load_weights`."""
    compiled().save("model.keras")
    model = compiled()
    model.load_weights("model.keras")
    return step_without_gradient(model)


def expected():
    return {"bias": [1.0]}


if __name__ == "__main__":
    print(repro())
