# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "removed"
# apis = ["keras.layers.Layer", "tf.Variable"]
# keywords = """
# custom untracked not updating constant learnable parameter summary upgrade trainable_weights
# empty add_weight zero params not tracked
# """
# upstream = ["https://github.com/keras-team/keras/issues/18467"]
# symptoms = ["missing"]
# # Earlier, a list has a fault of its own: see keras/appended_variable_untracked.
# requires = { repro_appended = ["tensorflow>=2.11"] }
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


def repro_appended():
    """The variable is appended to a list attribute."""

    class Scale(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.scales = []
            self.scales.append(tf.Variable(1.0))

        def call(self, x):
            return x * self.scales[0]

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
