# /// script
# # Before 2.0, tf.function is not the usual way to build a graph.
# dependencies = ["tensorflow>=2.0"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.linalg.sqrtm"]
# keywords = "floating point exception SIGFPE zero length size 0 arithmetic optimizer graph mode"
# symptoms = ["crash"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.linalg.sqrtm"
# outcomes = "crash"
# modes = "graph"
# dtypes = "float32"
# calls = ["definite(0,"]
# when = "for an empty batch"
# ///
"""In a `tf.function`, the gradient of `tf.linalg.sqrtm` kills the process if the batch is empty.

The gradient function multiplies by a constant that is broadcast, and that is empty too. In float32,
Grappler's arithmetic optimizer then divides an integer by zero, and the process ends with a
floating-point exception.
"""

import tensorflow as tf


def gradient(input_signature):
    @tf.function(input_signature=input_signature)
    def step(matrices):
        with tf.GradientTape() as tape:
            tape.watch(matrices)
            loss = tf.reduce_sum(tf.linalg.sqrtm(matrices))
        return tape.gradient(loss, matrices)

    return {"has_its_shape": step(tf.zeros([0, 2, 2])).shape == [0, 2, 2]}


def repro():
    return gradient(None)


def fix():
    """Give the function an `input_signature` whose batch size is `None`."""
    return gradient([tf.TensorSpec([None, 2, 2])])


if __name__ == "__main__":
    print(repro())
