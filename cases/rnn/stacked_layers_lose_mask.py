# /// script
# # Before 1.14, a layer that is called eagerly gets no mask from the one before it.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# symptoms = ["wrong"]
# apis = ["keras.layers.LSTM", "keras.layers.GRU", "keras.layers.Bidirectional"]
# keywords = "mask_zero return_sequences padding does not support masking destroy mask information"
# ///
"""A recurrent layer does not pass its mask on, so the next one trains on the padding.

The first layer skips the padded steps, but declares that it does not support masking. Its
output then has no mask, and a second recurrent layer runs over every step. Keras only warns.
"""

import tensorflow as tf


def recurrent(**options):
    return tf.keras.layers.SimpleRNN(
        1, activation=None, kernel_initializer="ones", recurrent_initializer="ones", **options
    )


def gradient(first):
    padded, second = tf.constant([[[1.0], [2.0], [0.0]]]), recurrent()
    with tf.GradientTape() as tape:
        loss = second(first(tf.keras.layers.Masking()(padded)))
    return {"recurrent_kernel": tape.gradient(loss, second.trainable_weights)[1]}


def repro():
    return gradient(recurrent(return_sequences=True))


def fix():
    """Set `supports_masking = True` on each recurrent layer that returns sequences."""
    first = recurrent(return_sequences=True)
    first.supports_masking = True
    return gradient(first)


def expected():
    # The first layer gives 1 and 3, which leave the second at recurrent_kernel * 1 + 3.
    return {"recurrent_kernel": [[1.0]]}


if __name__ == "__main__":
    print(repro())
