# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.nn.depthwise_conv2d", "tf.nn.separable_conv2d"]
# keywords = """
# second derivative higher order wgan-gp mobilenet xception double backprop r1 regularization
# stylegan blur discriminator SeparableConv2D DepthwiseConv2D maml
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/22502",
#     "https://github.com/tensorflow/tensorflow/issues/18354",
# ]
# symptoms = [
#     "raises LookupError: gradient registry has no entry for: DepthwiseConv2dNativeBackpropInput",
# ]
# ///
"""A gradient penalty cannot be trained through a depthwise convolution.

The penalty differentiates the backward pass, and so the op
`DepthwiseConv2dNativeBackpropInput`, which has no registered gradient function.
Separable convolutions contain a depthwise one and fail alike.
"""

import numpy as np
import tensorflow as tf

KERNEL = np.arange(1, 9, dtype=np.float32).reshape(2, 2, 2, 1)


def penalty_gradient(convolve):
    x, kernel = tf.Variable(tf.ones([1, 2, 2, 2])), tf.Variable(KERNEL)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            score = tf.reduce_sum(convolve(x, kernel))
        penalty = tf.reduce_sum(inner.gradient(score, x) ** 2)
    return {"kernel": outer.gradient(penalty, kernel)}


def repro():
    return penalty_gradient(lambda x, k: tf.nn.depthwise_conv2d(x, k, [1, 1, 1, 1], "VALID"))


def repro_separable():
    """The convolution is `tf.nn.separable_conv2d`."""
    mix = tf.ones([1, 1, 2, 1])
    return penalty_gradient(lambda x, k: tf.nn.separable_conv2d(x, k, mix, [1, 1, 1, 1], "VALID"))


def fix():
    """Use an ordinary convolution whose kernel is diagonal in the channels."""
    return penalty_gradient(lambda x, k: tf.nn.conv2d(x, k * tf.eye(2), [1, 1, 1, 1], "VALID"))


def fix_multiplier():
    """With a channel multiplier above 1, make the kernel block-diagonal instead."""

    def convolve(x, k):
        blocks = k[:, :, :, None, :] * tf.eye(2)[:, :, None]
        return tf.nn.conv2d(x, tf.reshape(blocks, [2, 2, 2, -1]), [1, 1, 1, 1], "VALID")

    return penalty_gradient(lambda x, k: convolve(x, k * [0.25, 0.75]))


def expected():
    # The kernel covers the image once, so the penalty is the sum of its squares.
    return {"kernel": 2 * KERNEL}


if __name__ == "__main__":
    print(repro())
