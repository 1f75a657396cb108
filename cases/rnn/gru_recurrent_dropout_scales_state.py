# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#     "https://github.com/keras-team/keras/issues/20276",
#     "https://github.com/keras-team/keras/issues/9533",
#     "https://github.com/tensorflow/tensorflow/issues/39676",
# ]
# symptoms = ["wrong"]
# apis = ["keras.layers.GRU"]
# keywords = "exploding loss huge output nan does not converge long sequence variational"
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: Unrecognized keyword arguments passed to GRU"
# reason = "Early Keras 3 has no `implementation` argument."
# ///
"""A GRU's recurrent_dropout corrupts the state that it carries forward.

The dropout mask belongs only on the state's way into the gates. It is applied to the
carried state as well, so at a rate of 0.5 a unit is erased or doubled on every step.
"""

import numpy as np
import tensorflow as tf


def gradient(**options):
    gru = tf.keras.layers.GRU(
        8, kernel_initializer="zeros", recurrent_initializer="zeros", **options
    )
    state = tf.ones([1, 8])
    with tf.GradientTape() as tape:
        tape.watch(state)
        output = gru(tf.zeros([1, 4, 1]), initial_state=[state], training=True)
    return {"state": tape.gradient(output, state)}


def repro():
    return gradient(recurrent_dropout=0.5)


def repro_implementation_2():
    """The layer is asked for `implementation=2`, which computes all gates at once."""
    return gradient(recurrent_dropout=0.5, implementation=2)


def fix():
    """Regularize with `dropout`, which acts on the inputs, in place of `recurrent_dropout`."""
    return gradient(dropout=0.5)


def expected():
    # With zero weights the update gate is 0.5 whatever is dropped, so each step halves the state.
    return {"state": np.full((1, 8), 0.5**4)}


if __name__ == "__main__":
    print(repro())
