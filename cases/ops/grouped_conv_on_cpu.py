# /// script
# # The CPU has no forward pass for grouped convolutions before 2.5.
# dependencies = ["tensorflow>=2.5"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.nn.conv2d"]
# keywords = """
# groups resnext cardinality input depth filter depth Conv2DBackpropInput mkl Conv2D Conv1D
# group convolution convnext training cpu filter_size
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/50392",
#     "https://github.com/tensorflow/tensorflow/issues/50397",
# ]
# symptoms = [
#     "raises InvalidArgumentError: Computed input depth 4 doesn't match filter input depth 2",
# ]
#
# [[tool.gradwatch.owns]]
# apis = "tf.nn.conv2d"
# outcomes = "raises unimplemented"
# modes = "*"
# points = "*"
# calls = [", 2), filters: linear(2, 2, 1, 2)"]
# when = "for a grouped convolution"
#
# [[tool.gradwatch.owns]]
# apis = "tf.nn.conv2d"
# outcomes = "crash"
# calls = ["linear(0, 2, 3, 2), filters: linear(2, 2, 1, 2)"]
# when = "for a grouped convolution of an empty batch"
# tensorflow = "<2.5"
# ///
"""Without oneDNN, a grouped convolution runs forward on the CPU, but its gradient raises.

`tf.nn.conv2d` splits the channels into groups when the kernel has fewer input channels
than the image. TensorFlow's own backward kernels for the CPU do not implement groups.
oneDNN's do, so this float32 case is not affected with oneDNN on
(`TF_ENABLE_ONEDNN_OPTS=1`).
"""

import numpy as np
import tensorflow as tf

IMAGE = np.arange(1, 17, dtype=np.float32).reshape(1, 2, 2, 4)


def repro():
    x, kernel = tf.Variable(IMAGE), tf.Variable(tf.ones([2, 2, 2, 2]))
    with tf.GradientTape() as tape:
        y = tf.nn.conv2d(x, kernel, 1, "VALID")
        loss = tf.reduce_sum(y)
    return tape.gradient(loss, {"x": x, "kernel": kernel})


def fix():
    """Split the image and the kernel into groups, convolve each, and concatenate."""
    x, kernel = tf.Variable(IMAGE), tf.Variable(tf.ones([2, 2, 2, 2]))
    with tf.GradientTape() as tape:
        groups = zip(tf.split(x, 2, axis=-1), tf.split(kernel, 2, axis=-1))
        y = tf.concat([tf.nn.conv2d(part, k, 1, "VALID") for part, k in groups], axis=-1)
        loss = tf.reduce_sum(y)
    return tape.gradient(loss, {"x": x, "kernel": kernel})


def fix_xla():
    """Compile the convolution with XLA, which has its own kernels."""
    x, kernel = tf.Variable(IMAGE), tf.Variable(tf.ones([2, 2, 2, 2]))
    convolve = tf.function(lambda x, k: tf.nn.conv2d(x, k, 1, "VALID"), jit_compile=True)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(convolve(x, kernel))
    return tape.gradient(loss, {"x": x, "kernel": kernel})


def expected():
    # Each weight meets one pixel of its own group's channels.
    return {"x": np.ones_like(IMAGE), "kernel": np.stack(np.split(IMAGE[0], 2, axis=-1), axis=-1)}


if __name__ == "__main__":
    print(repro())
