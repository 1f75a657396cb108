# /// script
# # Before 2.0, tf.function is not the usual way to build a graph.
# dependencies = ["tensorflow>=2.0"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.math.reduce_sum", "tf.math.reduce_mean", "tf.concat"]
# keywords = "axis tensor dtype numpy integer input_signature None dynamic batch graph mode"
# symptoms = [
#     "raises TypeError: 'indices' of 'DynamicStitch' Op have types",
#     "raises TypeError: Input 'y' of 'FloorMod' Op has type int32",
# ]
#
# [[tool.gradwatch.owns]]
# apis = "tf.math.reduce_{euclidean_norm,logsumexp,max,mean,min,prod,std,sum,variance}"
# outcomes = "raises"
# modes = "graph"
# calls = ["'int64'); unknown lengths", "'int64')); unknown lengths"]
# when = "with an int64 axis and unknown lengths"
#
# [[tool.gradwatch.owns]]
# apis = "tf.concat"
# outcomes = "raises"
# modes = "graph"
# calls = ["'int64')"]
# when = "with an int64 axis"
# ///
"""In a graph with unknown lengths, an `axis` of dtype int64 breaks the gradient.

With a known shape, the gradient functions of the reductions work out the axis in Python. Otherwise
they combine it with int32 tensors in the graph, and the dtypes do not match. That of `tf.concat`
does so in any graph, even with known shapes.
"""

import numpy as np
import tensorflow as tf

AXIS = np.array([1], "int64")


def gradient(function):
    @tf.function(input_signature=[tf.TensorSpec([None, None])])
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(function(x))
        return tape.gradient(loss, x)

    return {"x": step(tf.ones([2, 2]))}


def repro():
    return gradient(lambda x: tf.reduce_sum(x, tf.constant(AXIS)))


def repro_concat():
    """The op is `tf.concat`."""
    return gradient(lambda x: tf.concat([x, x], tf.constant(AXIS[0])) / 2)


def fix():
    """Give the axis as a Python integer, or cast it to int32."""
    return gradient(lambda x: tf.reduce_sum(x, tf.cast(AXIS, tf.int32)))


def expected():
    return {"x": np.ones([2, 2])}


if __name__ == "__main__":
    print(repro())
