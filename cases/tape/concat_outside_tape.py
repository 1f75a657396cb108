# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.GradientTape"]
# keywords = """
# none concat stack flatten parameters precomputed outside no gradients provided transform
# reshape preprocessed before with block forward pass computed earlier
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/37726"]
# symptoms = ["none"]
# ///
"""Variables concatenated before the tape opens get no gradient.

A tape records only the ops that run while it is open. The joined tensor is a
constant as far as the tape knows, and nothing leads back to its parts.
"""

import tensorflow as tf


def repro():
    a, b = tf.Variable([1.0]), tf.Variable([3.0])
    joined = tf.concat([a, b], 0)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(joined**2)
    return tape.gradient(loss, {"a": a, "b": b})


def fix():
    """Concatenate inside the tape, on every step."""
    a, b = tf.Variable([1.0]), tf.Variable([3.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.concat([a, b], 0) ** 2)
    return tape.gradient(loss, {"a": a, "b": b})


def nonfix_new_variable():
    """Wrap the result in `tf.Variable`. That copy gets a gradient; the originals still get none."""
    a, b = tf.Variable([1.0]), tf.Variable([3.0])
    joined = tf.Variable(tf.concat([a, b], 0))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(joined**2)
    return tape.gradient(loss, {"a": a, "b": b, "joined": joined})


def control_concatenate_layer():
    """The Keras `Concatenate` layer is innocent: inside the tape it passes gradients on."""
    a, b = tf.Variable([1.0]), tf.Variable([3.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.keras.layers.Concatenate()([a[None], b[None]]) ** 2)
    return tape.gradient(loss, {"a": a, "b": b})


def expected():
    return {"a": [2.0], "b": [6.0]}


def expected_nonfix_new_variable():
    return {"a": [2.0], "b": [6.0], "joined": [2.0, 6.0]}


if __name__ == "__main__":
    print(repro())
