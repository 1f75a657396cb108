# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.compat.v1.nn.fused_batch_norm", "tf.raw_ops.FusedBatchNormV3"]
# keywords = """
# batchnorm inference mode learned running statistics moments moving average is_training False
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/20407"]
# symptoms = ["none"]
# ///
"""Fused batch normalization gives no gradient to the mean and variance passed in.

With `is_training=False` the output depends on both. The gradient function treats
them as constants, as moving averages usually are, and returns `None` for them.
"""

import tensorflow as tf

X, SCALE, OFFSET, EPSILON = [[[[1.0], [3.0]]]], [1.0], [0.0], 0.001


def repro():
    fused_batch_norm = getattr(tf.compat, "v1", tf).nn.fused_batch_norm
    mean, variance = tf.Variable([0.5]), tf.Variable([4.0])
    with tf.GradientTape() as tape:
        y, _, _ = fused_batch_norm(X, SCALE, OFFSET, mean, variance, EPSILON, is_training=False)
        loss = tf.reduce_sum(y)
    return tape.gradient(loss, {"mean": mean, "variance": variance})


def fix():
    """Use `tf.nn.batch_normalization`, which is made of ordinary ops."""
    mean, variance = tf.Variable([0.5]), tf.Variable([4.0])
    with tf.GradientTape() as tape:
        y = tf.nn.batch_normalization(tf.constant(X), mean, variance, OFFSET, SCALE, EPSILON)
        loss = tf.reduce_sum(y)
    return tape.gradient(loss, {"mean": mean, "variance": variance})


def expected():
    # The loss is (4 - 2 * mean) / deviation.
    deviation = (4.0 + EPSILON) ** 0.5
    return {"mean": [-2 / deviation], "variance": [-1.5 / deviation**3]}


if __name__ == "__main__":
    print(repro())
