# /// script
# # The callback has no _train_writer before 2.3.
# dependencies = ["tensorflow>=2.3"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.Variable.name", "keras.callbacks.TensorBoard", "tf.summary.histogram"]
# keywords = """
# duplicate names overwritten merged missing plots monitor visualize log gradients callback
# _train_writer
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/31542"]
# symptoms = ["unmet"]
# requires = { nonfix_path = ["keras>=3"] }
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""Gradient histograms tagged by weight.name mix up layers on Keras 3.

A widely copied recipe subclasses the TensorBoard callback, borrows its private `_train_writer`,
and tags each histogram with the weight's name. The writer still works. But Keras 3 names every
kernel `kernel` and every bias `bias`, so the layers silently share two tags.
`gradwatch.GradientLogger` is a ready-made callback for logging gradients.
"""

import glob
import tempfile

import numpy as np
import tensorflow as tf

X, Y = np.float32([[1.0, 2.0]]), np.float32([[1.0]])


def fit_and_read_log(get_name, make_layer=tf.keras.layers.Dense):
    class GradientBoard(tf.keras.callbacks.TensorBoard):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self.model(X) - Y) ** 2)
            weights, writer = self.model.trainable_weights, self._train_writer
            with writer.as_default():
                for i, gradient in enumerate(tape.gradient(loss, weights)):
                    tag = get_name(i, weights[i]).replace(":", "_") + "_grad"
                    tf.summary.histogram(tag, gradient, step=epoch)
            writer.flush()

    model = tf.keras.Sequential([tf.keras.Input((2,)), make_layer(2), make_layer(1)])
    model.compile("sgd", "mse")
    read = tf.compat.v1.train.summary_iterator
    with tempfile.TemporaryDirectory() as logs:
        model.fit(X, Y, callbacks=[GradientBoard(logs, profile_batch=0)], verbose=0)
        paths = glob.glob(logs + "/*/events.*")
        tags = {v.tag for path in paths for event in read(path) for v in event.summary.value}
    return {"one_tag_per_weight": sum("_grad" in tag for tag in tags) == len(model.weights)}


def repro():
    return fit_and_read_log(lambda i, weight: weight.name)


def fix():
    """Put the weight's position in `trainable_weights` into the tag."""
    return fit_and_read_log(lambda i, weight: f"{i}_{weight.name}")


def nonfix_path():
    """Tag by `weight.path`. Layers of the same name in two nested models still share a path."""

    def block(units):
        inputs = tf.keras.Input((2,))
        return tf.keras.Model(inputs, tf.keras.layers.Dense(units, name="projection")(inputs))

    return fit_and_read_log(lambda i, weight: weight.path, block)


if __name__ == "__main__":
    print(repro())
