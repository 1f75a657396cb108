# /// script
# # tf.Module does not exist before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/47264"]
# symptoms = ["missing"]
# ///
"""A Keras layer does not train the variables of a tf.Module that it holds.

A layer gathers weights from its sublayers. Unless Keras also searches plain modules,
which only part of Keras 2 does, their variables are left out of `trainable_variables`.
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


def fix():
    """Ask the module itself for its variables, and train them in a custom step."""
    layer = Scale()
    return gradients(layer, layer.module.trainable_variables)


def expected():
    return {"scale": 3.0}


if __name__ == "__main__":
    print(repro())
