# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.layers.Lambda"]
# keywords = """
# untracked not updating learnable scalar parameter tracked objects warning weights not
# present function global
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/61658"]
# symptoms = ["missing"]
# ///
"""A variable used inside a Lambda layer is never trained.

A Lambda layer owns no weights, and Keras does not look into its function's closure. The
variable takes part in the forward pass but is not among `trainable_variables`, so nobody
asks for its gradient.
"""

import tensorflow as tf


def gradients(layer):
    with tf.GradientTape() as tape:
        loss = layer(tf.constant([[3.0]]))
    return dict(zip(["scale"], tape.gradient(loss, layer.trainable_variables)))


def repro():
    scale = tf.Variable(1.0)
    return gradients(tf.keras.layers.Lambda(lambda x: x * scale))


def fix():
    """Subclass `Layer` and create the variable with `add_weight`."""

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
