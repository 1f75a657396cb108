# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "removed"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/31542"]
# symptoms = [
#     "raises InvalidArgumentError: You must feed a value for placeholder tensor",
#     "raises AttributeError: 'Tensor' object has no attribute 'numpy'",
#     "raises AttributeError: object has no attribute 'total_loss'",
#     "raises AttributeError: object has no attribute 'get_gradients'",
# ]
# eager = false
# ///
"""A callback cannot get gradient values from model.total_loss.

`total_loss` is a symbolic tensor over the model's input and target placeholders. A callback has
no batch to feed them, so the gradients from `optimizer.get_gradients` have no value. Later
releases removed first the attribute and then the method. `gradwatch.GradientLogger` is a
ready-made callback for logging gradients.
"""

import numpy as np
import tensorflow as tf

X, Y = np.float32([[1.0, 2.0]]), np.float32([[1.0]])


def after_one_epoch(get_gradients):
    values = []

    class ReadGradients(tf.keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            values.extend(tf.keras.backend.get_value(g) for g in get_gradients(self.model))

    layer = tf.keras.layers.Dense(1, kernel_initializer="zeros", input_shape=(2,))
    model = tf.keras.Sequential([layer])
    model.compile("sgd", "mse")
    model.fit(X, Y, callbacks=[ReadGradients()], verbose=0)
    return {"kernel": values[0], "bias": values[1]}


def repro():
    def get_gradients(model):
        return model.optimizer.get_gradients(model.total_loss, model.trainable_weights)

    return after_one_epoch(get_gradients)


def fix():
    """Give the callback a batch of its own, and compute the loss on it under a tape."""

    def get_gradients(model):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(tf.constant(X)) - Y) ** 2)
        return tape.gradient(loss, model.trainable_weights)

    return after_one_epoch(get_gradients)


def expected():
    # One SGD step of 0.01 from zero gives the kernel (0.02, 0.04) and the bias 0.02.
    error = 0.02 * 1 + 0.04 * 2 + 0.02 - 1
    return {"kernel": 2 * error * X.T, "bias": [2 * error]}


if __name__ == "__main__":
    print(repro())
