# /// script
# # Before 2.0 a model's `training` argument does not reach its layers in eager mode.
# dependencies = ["tensorflow>=2"]
#
# [tool.gradwatch]
# kind = "bug"
# symptoms = ["zero"]
# apis = ["keras.layers.Dropout", "keras.layers.BatchNormalization"]
# keywords = "transfer learning fine tuning frozen base model inference mode overfitting disabled"
# ///
"""Calling a base model with `training=False` turns off the dropout after it.

This is the usual recipe for transfer learning. The layers of one call share a record of the
`training` flag, and the base's explicit `False` overwrites it. Every later layer that does not
get the flag explicitly then runs in inference mode.
"""

import numpy as np
import tensorflow as tf


def dropped_share(wrap):
    base = tf.keras.Sequential([tf.keras.layers.Activation("linear", input_shape=(1000,))])
    inputs = tf.keras.Input((1000,))
    model = tf.keras.Model(inputs, tf.keras.layers.Dropout(0.5)(wrap(base, inputs)))
    x = tf.ones((1, 1000))
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(model(x, training=True))
    return {"dropped": np.round(np.mean(tape.gradient(loss, x).numpy() == 0) * 4) / 4}


def repro():
    return dropped_share(lambda base, inputs: base(inputs, training=False))


def fix():
    """Freeze the base with `trainable = False`, and leave `training` out of its call."""

    def frozen(base, inputs):
        base.trainable = False
        return base(inputs)

    return dropped_share(frozen)


def expected():
    # To the nearest quarter, which 1,000 draws cannot miss.
    return {"dropped": 0.5}


if __name__ == "__main__":
    print(repro())
