# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.layers.Layer.build", "tf.concat"]
# keywords = """
# custom kernel stack transpose mask not updating frozen do not exist warning derived
# precomputed __init__ constructor weight normalization tied
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/37726",
#     "https://github.com/tensorflow/tensorflow/issues/40632",
# ]
# symptoms = ["zero"]
# eager = false
# ///
"""Weights concatenated in a layer's build method never train.

`build` runs once, eagerly and outside any tape, so the joined tensor is a snapshot of the initial
values. As long as some other weight has a gradient, `fit` succeeds and only warns. In a
TensorFlow 1 graph the same code trains, because the concatenation is a node run on every step.
"""

import numpy as np
import tensorflow as tf


class Parts(tf.keras.layers.Layer):
    def build(self, input_shape):
        self.a = self.add_weight(name="a", shape=(1, 1), initializer="zeros")
        self.b = self.add_weight(name="b", shape=(1, 1), initializer="zeros")
        self.bias = self.add_weight(name="bias", shape=(1,), initializer="zeros")

    def compute_output_shape(self, input_shape):
        return tf.TensorShape([input_shape[0], 1])


def weight_change(layer):
    inputs = tf.keras.Input((2,))
    model = tf.keras.Model(inputs, layer(inputs))
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    model.fit(np.float32([[1.0, 2.0]]), np.float32([[1.0]]), verbose=0)
    a, b, bias = layer.get_weights()
    return {"a": a, "b": b, "bias": bias}


def repro():
    class Joined(Parts):
        def build(self, input_shape):
            super().build(input_shape)
            self.kernel = tf.concat([self.a, self.b], 0)

        def call(self, x):
            return tf.matmul(x, self.kernel) + self.bias

    return weight_change(Joined())


def fix():
    """Create the weights in `build`, and concatenate them in `call`."""

    class Joined(Parts):
        def call(self, x):
            return tf.matmul(x, tf.concat([self.a, self.b], 0)) + self.bias

    return weight_change(Joined())


def expected():
    return {"a": [[0.2]], "b": [[0.4]], "bias": [0.2]}


if __name__ == "__main__":
    print(repro())
