# /// script
# # tf.function has no experimental_compile before 2.1.
# dependencies = ["tensorflow>=2.1"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.layers.LSTM", "keras.layers.GRU"]
# keywords = "jit_compile experimental_compile recurrent RET_CHECK resource InternalError"
# symptoms = ["raises InternalError: dtype() != DT_RESOURCE"]
#
# [[tool.gradwatch.owns]]
# apis = "keras.layers.{LSTM,GRU}"
# outcomes = "raises"
# modes = "xla"
# message = "DT_RESOURCE"
# ///
"""A step that differentiates an LSTM or a GRU fails under XLA with an internal error.

These two layers run their loop inside a function of their own, so that a cuDNN kernel can take its
place. The compiled step then fails a check on its resource outputs. The same cell in a plain `RNN`
layer has no such function.
"""

import tensorflow as tf


def gradient(layer):
    x = tf.ones([1, 2, 2])
    layer(x)

    def step():
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(layer(x))
        return tape.gradient(loss, x)

    return {"x": tf.function(step, experimental_compile=True)()}


def repro():
    return gradient(tf.keras.layers.LSTM(1))


def repro_gru():
    """The layer is a GRU."""
    return gradient(tf.keras.layers.GRU(1))


def fix():
    """Put the cell in a plain `RNN` layer: `RNN(LSTMCell(units))`."""
    return gradient(tf.keras.layers.RNN(tf.keras.layers.LSTMCell(1)))


if __name__ == "__main__":
    print(repro())
