# /// script
# # tf.Module does not exist before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "removed"
# apis = ["tf.Module", "tf.Module.trainable_variables"]
# keywords = """
# untracked missing Dense not learning unpack upgrade container parameters trainable_variables
# empty subclass
# """
# upstream = [
#   "https://github.com/tensorflow/tensorflow/issues/84019",
#   "https://github.com/tensorflow/tensorflow/issues/74297",
# ]
# symptoms = ["missing"]
# ///
"""A tf.Module does not list the weights of the Keras 3 layers that it holds.

A module finds variables by searching its attributes for `tf.Variable` and `tf.Module`
instances. Keras 3's variables and layers are neither, so `trainable_variables` is empty
and a training loop over it does nothing.
"""

import tensorflow as tf


def gradients(base):
    class Network(base):
        def __init__(self):
            super().__init__()
            self.dense = tf.keras.layers.Dense(1, use_bias=False)

    network = Network()
    with tf.GradientTape() as tape:
        loss = network.dense(tf.constant([[3.0]]))
    return dict(zip(["kernel"], tape.gradient(loss, network.trainable_variables)))


def repro():
    return gradients(base=tf.Module)


def fix():
    """Derive the container from `keras.layers.Layer` instead of `tf.Module`.

    Create its own variables with `add_weight`: a Keras 3 layer does not list a `tf.Variable`.
    """
    return gradients(base=tf.keras.layers.Layer)


def expected():
    return {"kernel": [[3.0]]}


if __name__ == "__main__":
    print(repro())
