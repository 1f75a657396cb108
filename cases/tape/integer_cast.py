# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.cast"]
# keywords = """
# none int32 quantization discretize rounding ste no gradients provided int64 uint8 image
# pixel index coordinates
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/47083",
#     "https://github.com/keras-team/keras/issues/7246",
#     "https://www.tensorflow.org/guide/autodiff",
# ]
# symptoms = ["none"]
# ///
"""A cast to an integer type on the way to the loss cuts the gradient.

Integer tensors carry no gradient, and casting back to a float does not restore
it. The cast is a step function whose true derivative is zero almost everywhere,
which trains nothing. The wanted value is the straight-through estimate, which
treats the cast as the identity in the backward pass.
"""

import tensorflow as tf


def repro():
    w = tf.Variable([0.25, 0.75])
    with tf.GradientTape() as tape:
        scaled = 10.0 * w
        levels = tf.cast(scaled, tf.int32)
        quantized = tf.cast(levels, tf.float32)
        loss = tf.reduce_sum(quantized * quantized)
    return {"w": tape.gradient(loss, w)}


def fix():
    """Keep a float path to the loss, and add the cast's effect under `tf.stop_gradient`."""
    w = tf.Variable([0.25, 0.75])
    with tf.GradientTape() as tape:
        scaled = 10.0 * w
        levels = tf.cast(scaled, tf.int32)
        quantized = scaled + tf.stop_gradient(tf.cast(levels, tf.float32) - scaled)
        loss = tf.reduce_sum(quantized * quantized)
    return {"w": tape.gradient(loss, w)}


def expected():
    return {"w": [2 * 2 * 10.0, 2 * 7 * 10.0]}


if __name__ == "__main__":
    print(repro())
