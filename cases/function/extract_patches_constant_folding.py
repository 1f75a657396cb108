# /// script
# # Before 2.0, tf.function is not the usual way to build a graph.
# dependencies = ["tensorflow>=2.0"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.image.extract_patches"]
# keywords = "grappler graph mode sliding window vision transformer vit transpose vector size"
# symptoms = ["raises InvalidArgumentError: transpose expects a vector of size"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.image.extract_patches"
# outcomes = "raises"
# modes = "graph"
# message = "transpose expects"
# ///
"""In a `tf.function`, constant folding breaks the gradient of `tf.image.extract_patches`.

The gradient function reshapes the incoming gradient to six axes, and transposes it. After
Grappler's constant folding, the transpose is given a tensor of four axes.
"""

import tensorflow as tf


@tf.function
def step(image):
    with tf.GradientTape() as tape:
        tape.watch(image)
        patches = tf.image.extract_patches(image, [1, 1, 2, 1], [1] * 4, [1] * 4, "VALID")
        loss = tf.reduce_sum(patches**2)
    return {"image": tape.gradient(loss, image)[0, :, :, 0]}


def repro():
    return step(tf.ones([1, 1, 3, 1]))


def fix():
    """Turn off `constant_folding`, with `tf.config.optimizer.set_experimental_options`."""
    tf.config.optimizer.set_experimental_options({"constant_folding": False})
    return step(tf.ones([1, 1, 3, 1]))


def expected():
    # The middle pixel lies in both patches.
    return {"image": [[2.0, 4.0, 2.0]]}


if __name__ == "__main__":
    print(repro())
