# /// script
# # tf.Module does not exist before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "removed"
# apis = ["keras.layers.Layer", "tf.Module"]
# keywords = """
# untracked missing parameters empty TransformedVariable bijector gpflow sonnet
# trainable_weights attribute not tracked distribution
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/47264"]
# symptoms = ["missing"]
# ///
"""A Keras layer does not train the variables of a tf.Module that it holds.

A layer gathers weights from its sublayers, so a plain module's variables are left out of
`trainable_variables`. Keras 2 came to search modules too. Keras 3, which also runs on other
backends, tracks only its own layers and variables.
"""

import tensorflow as tf


class Scale(tf.keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.module = tf.Module()
        self.module.scale = tf.Variable(1.0)

    def call(self, x):
        return x * self.module.scale


def gradients(layer, variables):
    with tf.GradientTape() as tape:
        loss = layer(tf.constant([[3.0]]))
    return dict(zip(["scale"], tape.gradient(loss, variables)))


def repro():
    layer = Scale()
    return gradients(layer, layer.trainable_variables)


def repro_in_list():
    """The layer holds the module in a list."""
    layer = tf.keras.layers.Layer()
    layer.parts = [Scale().module]
    with tf.GradientTape() as tape:
        loss = 3 * layer.parts[0].scale
    return dict(zip(["scale"], tape.gradient(loss, layer.trainable_variables)))


def fix():
    """Ask the module itself for its variables, and train them in a custom step."""
    layer = Scale()
    return gradients(layer, layer.module.trainable_variables)


def expected():
    return {"scale": 3.0}


if __name__ == "__main__":
    print(repro())
