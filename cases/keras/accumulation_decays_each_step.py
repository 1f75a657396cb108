# /// script
# # gradient_accumulation_steps is new in Keras 3.
# dependencies = ["tensorflow", "keras>=3"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#   "https://github.com/keras-team/keras/issues/19990",
#   "https://github.com/keras-team/keras/pull/19998",
# ]
# symptoms = ["wrong"]
# ///
"""Gradient accumulation applies weight decay on every micro-batch.

Accumulating should equal one step on the mean gradient. The optimizer decayed the weights
before it checked whether an update was due, so the decay grew with the number of steps.
"""

import keras
import tensorflow as tf


def repro():
    weight, gradients = keras.Variable([1.0]), tf.constant([[1.0], [3.0]])
    optimizer = keras.optimizers.SGD(0.1, weight_decay=0.5, gradient_accumulation_steps=2)
    for gradient in gradients:
        optimizer.apply([gradient], [weight])
    return {"weight": weight.numpy() - 1}


def fix():
    """Average the micro-batches' gradients yourself, and apply them once."""
    weight, gradients = keras.Variable([1.0]), tf.constant([[1.0], [3.0]])
    optimizer = keras.optimizers.SGD(0.1, weight_decay=0.5)
    optimizer.apply([tf.reduce_mean(gradients, axis=0)], [weight])
    return {"weight": weight.numpy() - 1}


def expected():
    return {"weight": [-0.1 * (0.5 + 2)]}


if __name__ == "__main__":
    print(repro())
