# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "removed"
# explains = ["untracked variable"]
# upstream = ["https://github.com/keras-team/keras/issues/18467"]
# symptoms = ["missing"]
# ///
"""A tf.Variable stored on a layer is not one of its weights.

Keras 2 adopts any `tf.Variable` that is assigned to an attribute of a layer. Keras 3
tracks only its own variable class, and the earliest `tf.keras` only what `add_weight`
made. The layer still runs, but the variable is not among `trainable_variables`.
"""

import tensorflow as tf


def gradients(layer):
    with tf.GradientTape() as tape:
        loss = layer(tf.constant([[3.0]]))
    return dict(zip(["scale"], tape.gradient(loss, layer.trainable_variables)))


def repro():
    class Scale(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.scale = tf.Variable(1.0)

        def call(self, x):
            return x * self.scale

    return gradients(Scale())


def fix():
    """Create the variable with `add_weight`."""

    class Scale(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.scale = self.add_weight(name="scale", shape=(), initializer="ones")

        def call(self, x):
            return x * self.scale

    return gradients(Scale())


def expected():
    return {"scale": 3.0}


if __name__ == "__main__":
    print(repro())
