# /// script
# # keras.ops.inner is new in Keras 3.7.
# dependencies = ["tensorflow", "keras>=3.7"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.ops.inner", "keras.ops.nanpercentile"]
# keywords = "jit_compile tf.cond branches different shapes compile-time constant dot product"
# symptoms = [
#     "raises InvalidArgumentError: left_branch_shape",
#     "raises InvalidArgumentError: cond/Tensordot_grad/Reshape",
# ]
#
# [[tool.gradwatch.owns]]
# apis = "keras.ops.{inner,nanpercentile}"
# outcomes = "raises"
# modes = "xla"
# dtypes = "*"
# ///
"""XLA cannot compile a step that differentiates `keras.ops.inner`.

It chooses between a product of scalars and `tf.tensordot` with `tf.cond`, although the ranks are
known. XLA refuses branches of different ranks. Where it does get past that, it fails in the
gradient of the branch, as it does for the `tf.cond` in `keras.ops.nanpercentile`.
"""

import keras
import tensorflow as tf


def gradient(inner):
    @tf.function(jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = inner(x, tf.constant([3.0, 4.0]))
        return tape.gradient(loss, x)

    return {"x": step(tf.ones([2]))}


def repro():
    return gradient(keras.ops.inner)


def fix():
    """Call `tf.tensordot(a, b, [[-1], [-1]])` yourself."""
    return gradient(lambda a, b: tf.tensordot(a, b, [[-1], [-1]]))


def expected():
    return {"x": [3.0, 4.0]}


if __name__ == "__main__":
    print(repro())
