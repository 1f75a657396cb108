# /// script
# # Elsewhere a layer tracks no tf.Variable at all: see keras/tf_variable_attribute.
# dependencies = ["tensorflow>=1.13,<2.16"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.layers.Layer", "tf.Variable"]
# keywords = """
# append loop dict custom subclass untracked missing weights summary parameters
# trainable_weights empty nested attribute not updated
# """
# upstream = [
#   "https://github.com/keras-team/keras/issues/16797",
#   "https://github.com/tensorflow/tensorflow/issues/38211",
# ]
# symptoms = ["missing"]
# continues_in = "keras/tf_variable_attribute"
# ///
"""Variables appended to a layer's list attribute are never trained.

A layer searched an attribute for variables once, when it was assigned. It noticed layers
that were appended to a list later, but not variables, so they were left out of
`trainable_variables`. Late Keras 2 finds them. Keras 3 leaves them out again, because it
tracks no `tf.Variable` at all.
"""

import tensorflow as tf


def gradients(layer):
    with tf.GradientTape() as tape:
        loss = layer(tf.constant([[3.0]]))
    return dict(zip(["scale"], tape.gradient(loss, layer.trainable_variables)))


def repro():
    class Scale(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.scales = []
            self.scales.append(tf.Variable(1.0))

        def call(self, x):
            return x * self.scales[0]

    return gradients(Scale())


def repro_dict():
    """The variable is put into a dict instead."""

    class Scale(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.scales = {}
            self.scales["first"] = tf.Variable(1.0)

        def call(self, x):
            return x * self.scales["first"]

    return gradients(Scale())


def fix():
    """Create each variable with `add_weight`, which registers it wherever it is stored."""

    class Scale(tf.keras.layers.Layer):
        def build(self, input_shape):
            self.scales = []
            self.scales.append(self.add_weight(name="scale", shape=(), initializer="ones"))

        def call(self, x):
            return x * self.scales[0]

    return gradients(Scale())


def expected():
    return {"scale": 3.0}


if __name__ == "__main__":
    print(repro())
