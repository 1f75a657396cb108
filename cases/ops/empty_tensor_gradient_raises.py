# /// script
# # tf.sort and tf.cond have other names or arguments in TensorFlow 1.
# dependencies = ["tensorflow>=2.0"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.sort", "tf.pad", "tf.gather_nd", "tf.signal.dct"]
# keywords = "zero length no elements empty batch mask selects nothing boxes size 0"
# symptoms = [
#     "raises InvalidArgumentError: Requires delta != 0",
#     "raises InvalidArgumentError: Total paddings must be less than",
# ]
#
# [[tool.gradwatch.owns]]
# apis = """
# tf.{sort,pad,gather_nd} tf.math.softmax tf.nn.isotonic_regression
# tf.signal.{dct,mdct,inverse_mdct,mfccs_from_log_mel_spectrograms}
# tf.raw_ops.TensorStridedSliceUpdate
# """
# outcomes = "raises"
# calls = ["real(0", "linear(0", "zeros([2, 0]"]
# when = "for an empty tensor"
#
# [[tool.gradwatch.owns]]
# apis = "tf.signal.mdct"
# outcomes = "raises"
# calls = ["signals: linear(1),"]
# when = "when the signal is too short for one frame"
#
# [[tool.gradwatch.owns]]
# apis = "tf.raw_ops.TensorStridedSliceUpdate"
# outcomes = "wrong"
# calls = ["input: linear(0)"]
# when = "for an empty tensor"
# tensorflow = "<2.10"
# ///
"""Some ops accept an empty tensor, and their gradient then raises.

Their gradient functions assume at least one entry. That of `top_k`, which `tf.sort` uses, steps
through the rows by their length, and that of a mirrored `tf.pad` checks the padding against the
length more strictly than the forward op does.
"""

import tensorflow as tf


def gradient(function):
    x = tf.Variable([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(function(tf.convert_to_tensor(x)))
    return {"x": tape.gradient(loss, x)}


def repro():
    return gradient(lambda x: tf.sort(x[:, :0], direction="DESCENDING"))


def repro_mirror_pad():
    """The op is `tf.pad`, with `mode="SYMMETRIC"`."""
    return gradient(lambda x: tf.pad(x[:0], [[0, 0], [1, 1]], mode="SYMMETRIC"))


def fix():
    """Skip the op when its input is empty, with `tf.cond` on `tf.size`."""

    def guarded(x):
        return tf.cond(tf.size(x) > 0, lambda: tf.sort(x, direction="DESCENDING"), lambda: x)

    return gradient(lambda x: guarded(x[:, :0]))


def expected():
    return {"x": [[0.0, 0.0]]}


if __name__ == "__main__":
    print(repro())
