# /// script
# # Keras 2 uses tf.math.l2_normalize.
# dependencies = ["tensorflow", "keras>=3"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.ops.normalize", "keras.losses.cosine_similarity", "keras.layers.Dot"]
# keywords = "jit_compile l2 unit length zero vector padding row embedding cosine similarity nan"
# symptoms = ["nan"]
#
# [[tool.gradwatch.owns]]
# apis = "keras.layers.Dot keras.losses.{CosineSimilarity,cosine_similarity}"
# outcomes = "nan"
# modes = "xla second"
# points = "zero"
# ///
"""Under XLA, Keras's L2 normalization has a NaN gradient for a vector of zeros.

It takes the reciprocal root of the summed squares first, and limits the infinite result afterwards.
So the root gets a gradient of 0, at a point where its slope is infinite. The ordinary kernel of
`RsqrtGrad` returns 0 for that product, and XLA's returns NaN. The cosine similarity and
`Dot(normalize=True)` use this function.
"""

import keras
import tensorflow as tf


def gradient(similarity):
    @tf.function(jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            # The first row is padding, and its weight is 0.
            loss = tf.reduce_sum(similarity(tf.constant([[1.0, 0.0], [1.0, 0.0]]), x) * [0.0, 1.0])
        return tape.gradient(loss, x)

    return {"x": step(tf.constant([[0.0, 0.0], [0.0, 2.0]]))}


def repro():
    return gradient(lambda unit, x: -keras.losses.cosine_similarity(unit, x))


def fix():
    """Use `tf.math.l2_normalize`, which limits the summed squares before it takes their root."""
    return gradient(lambda unit, x: tf.reduce_sum(unit * tf.math.l2_normalize(x, -1), -1))


def expected():
    return {"x": [[0.0, 0.0], [0.5, 0.0]]}


if __name__ == "__main__":
    print(repro())
