# /// script
# # The mixed precision API is experimental, and spelled otherwise, before 2.4.
# dependencies = ["tensorflow>=2.4"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/46064",
#     "https://github.com/tensorflow/tensorflow/issues/43261",
# ]
# symptoms = ["raises InvalidArgumentError: expected to be a half tensor but is a float tensor"]
# apis = ["keras.layers.Attention", "keras.layers.AdditiveAttention"]
# keywords = "fp16 half mixed precision mask_zero padding luong bahdanau dtype mismatch"
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: you cannot mix tensors and non-tensors"
# reason = "Early Keras 3 refuses a list of masks that holds None."
# ///
"""Attention layers fail on a mask under mixed_float16.

The layer casts the mask to float32 and subtracts it from scores that are float16.
"""

import tensorflow as tf

MIXED = tf.keras.mixed_precision.Policy("mixed_float16")


def gradient(attention):
    query, values = tf.zeros([1, 1, 1]), tf.constant([[[1.0], [2.0], [3.0]]])
    with tf.GradientTape() as tape:
        tape.watch(values)
        output = attention(
            [query, values, tf.zeros_like(values)], mask=[None, tf.constant([[True, True, False]])]
        )
    return {"values": tape.gradient(output, values)}


def repro():
    return gradient(tf.keras.layers.Attention(dtype=MIXED))


def repro_additive():
    """The layer is `AdditiveAttention`."""
    return gradient(tf.keras.layers.AdditiveAttention(dtype=MIXED))


def fix():
    """Give the layer `dtype="float32"`."""
    return gradient(tf.keras.layers.Attention(dtype="float32"))


def expected():
    return {"values": [[[0.5], [0.5], [0.0]]]}


if __name__ == "__main__":
    print(repro())
