# /// script
# # MultiHeadAttention is new in 2.4.
# dependencies = ["tensorflow>=2.4"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.layers.MultiHeadAttention", "keras.models.load_model"]
# keywords = "trainable False ignored transformer backbone fine-tuning unfrozen clone_model"
# symptoms = ["unmet"]
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""A MultiHeadAttention layer that is frozen before it is built still trains.

In Keras 3 freezing a layer marks the weights and sublayers that exist at that moment, and a model
trains every weight that is not marked. This layer creates its sublayers later, when it is built.
Loading a model builds its layers anew, so it also undoes a freeze that had worked.
"""

import tensorflow as tf


def model_with(layer):
    inputs = tf.keras.Input((2, 2))
    return tf.keras.Model(inputs, layer(inputs, inputs))


def repro():
    model = model_with(tf.keras.layers.MultiHeadAttention(1, 2, trainable=False))
    return {"frozen": not model.trainable_weights}


def repro_loaded():
    """The layer is frozen after it is built, and the model is then saved and loaded."""
    model = model_with(tf.keras.layers.MultiHeadAttention(1, 2))
    model.layers[-1].trainable = False
    model.save("model.keras")
    return {"frozen": not tf.keras.models.load_model("model.keras").trainable_weights}


def nonfix_freeze_again():
    """Set `trainable = False` on the layer once more, after the model is built."""
    model = model_with(tf.keras.layers.MultiHeadAttention(1, 2, trainable=False))
    model.layers[-1].trainable = False
    return {"frozen": not model.trainable_weights}


def fix():
    """Once the model is built or loaded, set the layer's `trainable` to True and then to False."""
    model = model_with(tf.keras.layers.MultiHeadAttention(1, 2, trainable=False))
    model.layers[-1].trainable = True
    model.layers[-1].trainable = False
    return {"frozen": not model.trainable_weights}


def expected():
    return {"frozen": True}


if __name__ == "__main__":
    print(repro())
