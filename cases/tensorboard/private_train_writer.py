# /// script
# # The recipe needs the summary API of TensorFlow 2.
# dependencies = ["tensorflow>=2"]
#
# [tool.gradwatch]
# kind = "pitfall"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/31542"]
# symptoms = ["unmet", "raises AttributeError: object has no attribute '_train_writer'"]
# ///
"""The _train_writer recipe for logging gradients mixes up layers on Keras 3.

The recipe subclasses the TensorBoard callback, borrows its private `_train_writer`, which early
releases lack, and tags each histogram with the weight's name. Keras 3 names every kernel `kernel`
and every bias `bias`, so the layers silently share two tags. `gradwatch.GradientLogger` is a
ready-made callback for logging gradients.
"""

import glob
import tempfile

import numpy as np
import tensorflow as tf

X, Y = np.float32([[1.0, 2.0]]), np.float32([[1.0]])


def fit_and_read_log(get_writer, get_name):
    class GradientBoard(tf.keras.callbacks.TensorBoard):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self.model(X) - Y) ** 2)
            weights, writer = self.model.trainable_weights, get_writer(self)
            with writer.as_default():
                for i, gradient in enumerate(tape.gradient(loss, weights)):
                    tag = get_name(weights[i]).replace(":", "_") + "_grad"
                    tf.summary.histogram(tag, gradient, step=epoch)
            writer.flush()

    dense = tf.keras.layers.Dense
    model = tf.keras.Sequential([dense(2, input_shape=(2,)), dense(1)])
    model.compile("sgd", "mse")
    read = tf.compat.v1.train.summary_iterator
    with tempfile.TemporaryDirectory() as logs:
        model.fit(X, Y, callbacks=[GradientBoard(logs, profile_batch=0)], verbose=0)
        paths = glob.glob(logs + "/*/events.*")
        tags = {v.tag for path in paths for event in read(path) for v in event.summary.value}
    return {"one_tag_per_weight": sum("_grad" in tag for tag in tags) == len(model.weights)}


def repro():
    return fit_and_read_log(lambda board: board._train_writer, lambda weight: weight.name)


def fix():
    """Open a writer of your own, and tag by `weight.path` where Keras has it."""
    return fit_and_read_log(
        lambda board: tf.summary.create_file_writer(board.log_dir + "/grads"),
        lambda weight: getattr(weight, "path", weight.name),
    )


if __name__ == "__main__":
    print(repro())
