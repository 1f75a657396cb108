# /// script
# # The recipe needs the summary API of TensorFlow 2.
# dependencies = ["tensorflow>=2"]
#
# [tool.gradwatch]
# kind = "removed"
# apis = ["keras.callbacks.TensorBoard", "tf.summary.create_file_writer"]
# keywords = """
# histogram monitor visualize vanishing exploding extended on_epoch_end log gradients callback
# AttributeError
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/31542"]
# symptoms = ["raises AttributeError: object has no attribute '_get_writer'"]
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""A TensorBoard subclass that logs gradients through _get_writer breaks.

A widely copied replacement for `write_grads` borrows the callback's file writer with
`self._get_writer(self._train_run_name)`. Both names were private, and went when the callback was
reorganised. `gradwatch.GradientLogger` is a ready-made callback for logging gradients.
"""

import glob
import tempfile

import numpy as np
import tensorflow as tf

X, Y = np.float32([[1.0, 2.0]]), np.float32([[1.0]])


def fit_and_read_log(get_writer):
    class GradientBoard(tf.keras.callbacks.TensorBoard):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self.model(X) - Y) ** 2)
            writer = get_writer(self)
            with writer.as_default():
                for i, gradient in enumerate(tape.gradient(loss, self.model.trainable_weights)):
                    tf.summary.histogram(f"weight_{i}_grad", gradient, step=epoch)
            writer.flush()

    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
    model.compile("sgd", "mse")
    read = tf.compat.v1.train.summary_iterator
    with tempfile.TemporaryDirectory() as logs:
        model.fit(X, Y, callbacks=[GradientBoard(logs, profile_batch=0)], verbose=0)
        paths = glob.glob(logs + "/*/events.*")
        tags = {v.tag for path in paths for event in read(path) for v in event.summary.value}
    return {"every_gradient_logged": sum("_grad" in tag for tag in tags) == len(model.weights)}


def repro():
    return fit_and_read_log(lambda board: board._get_writer(board._train_run_name))


def fix():
    """Open a writer of your own with `tf.summary.create_file_writer`."""
    return fit_and_read_log(lambda board: tf.summary.create_file_writer(board.log_dir + "/grads"))


if __name__ == "__main__":
    print(repro())
