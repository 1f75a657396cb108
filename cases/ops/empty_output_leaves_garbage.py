# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.nn.depthwise_conv2d", "tf.nn.conv2d", "tf.nn.max_pool2d"]
# keywords = "uninitialized memory empty batch zero size last replica random huge values separable"
# symptoms = ["unmet", "crash"]
# accepts = ["raises InvalidArgumentError: is larger than the input tensor dimension"]
# no_rule = "The memory often holds zeros, so a test of one step shows nothing."
#
# [[tool.gradwatch.owns]]
# apis = """
# tf.nn.{conv2d,conv3d,depthwise_conv2d,separable_conv2d,max_pool,max_pool2d}
# keras.ops.{depthwise_conv,separable_conv,adaptive_max_pool}
# """
# outcomes = "wrong nan inf"
# calls = ["linear(0,", "linear(4, ", "ksize=5, strides=1, padding='VALID'", "size=(4, 1)"]
# when = "when the result is empty"
#
# [[tool.gradwatch.owns]]
# apis = "tf.nn.conv1d keras.ops.correlate"
# outcomes = "wrong nan inf"
# calls = ["filters: linear(5, 2, 1), stride=1, padding='VALID'", "x1: linear(0)"]
# when = "when the result is empty"
# ///
"""A convolution with an empty result can give its kernel uninitialised memory as a gradient.

The CPU's backward kernels allocate the gradient, see that there is nothing to add up, and return
without filling it with zeros. An empty batch does that to a depthwise convolution. So does a
`VALID` window that is one larger than its input, to other convolutions and to max pooling. With
oneDNN, that pooling kills the process instead, or on later releases is refused.
"""

import tensorflow as tf


def is_always_zero(convolve):
    kernel, gradients = tf.Variable(tf.ones([2, 2, 2, 2])), []
    for _ in range(50):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(convolve(tf.ones([0, 3, 3, 2]), kernel))
        # Leave something other than zeros in the memory that is freed.
        [tf.fill([16], 7.0) for _ in range(20)]
        gradients.append(tape.gradient(loss, kernel))
    return {"is_zero": not any(each.numpy().any() for each in gradients)}


def depthwise(images, kernel):
    return tf.nn.depthwise_conv2d(images, kernel, [1, 1, 1, 1], "VALID")


def repro():
    return is_always_zero(depthwise)


def repro_max_pool():
    """The op is max pooling, with a window that is one larger than the image."""
    window, strides = [1, 3, 3, 1], [1, 1, 1, 1]
    return is_always_zero(lambda _, image: tf.nn.max_pool(image, window, strides, "VALID"))


def fix():
    """Never pass an empty batch: add one example of zeros, and drop its result."""

    def padded(images, kernel):
        return depthwise(tf.pad(images, [[0, 1], [0, 0], [0, 0], [0, 0]]), kernel)[:-1]

    return is_always_zero(padded)


if __name__ == "__main__":
    print(repro())
