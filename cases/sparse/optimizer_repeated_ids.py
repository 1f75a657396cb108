# /// script
# # Keras optimizers have no apply_gradients before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# symptoms = ["wrong"]
# apis = [
#     "keras.optimizers.Adam",
#     "keras.optimizers.RMSprop",
#     "keras.optimizers.Adagrad",
#     "tf.IndexedSlices",
# ]
# keywords = "duplicate indices frequent tokens recommender unstable diverges migration AdamW"
# ///
"""Adam takes too large a step for an embedding whose id repeats in the batch.

An embedding's gradient is an `IndexedSlices` with one slice for each lookup, and the slices
of one id add up to its gradient. Keras 3 squares the slices before it adds them, so the
second moment is a sum of squares, not the square of the sum. With n equal slices, the first
step is too large by the square root of n. Keras 2 adds them first.
"""

import numpy as np
import tensorflow as tf


def train(optimizer):
    embedding = tf.keras.layers.Embedding(2, 1, embeddings_initializer="ones")
    model = tf.keras.Sequential([tf.keras.Input((1,), dtype="int32"), embedding])
    model.compile(optimizer, "mse")
    model.train_on_batch(np.int32([[0], [0], [0], [0], [1]]), np.zeros([5, 1, 1], "float32"))
    return {"step": embedding.get_weights()[0][:, 0] - 1}


class DenseAdam(tf.keras.optimizers.Adam):
    def update_step(self, gradient, *args):
        super().update_step(tf.convert_to_tensor(gradient), *args)


def repro():
    return train(tf.keras.optimizers.Adam(0.1))


def repro_rmsprop():
    """The optimizer is RMSprop."""
    return train(tf.keras.optimizers.RMSprop(0.1, rho=0.75))


def repro_adagrad():
    """The optimizer is Adagrad."""
    return train(tf.keras.optimizers.Adagrad(0.1, initial_accumulator_value=0.0))


def fix():
    """Subclass the optimizer, and make the gradient dense in `update_step`."""
    return train(DenseAdam(0.1))


def expected():
    return {"step": [-0.1, -0.1]}


def expected_repro_rmsprop():
    return {"step": [-0.1 / np.sqrt(1 - 0.75)] * 2}


if __name__ == "__main__":
    print(repro())
