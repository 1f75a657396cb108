# /// script
# dependencies = ["tensorflow", "keras"]
#
# [tool.gradwatch]
# kind = "removed"
# upstream = [
#   "https://github.com/tensorflow/tensorflow/issues/34235",
#   "https://github.com/fchollet/deep-learning-with-python-notebooks/issues/169",
# ]
# symptoms = [
#   "raises RuntimeError: tf.gradients is not supported when eager execution is enabled",
#   "raises AttributeError: has no attribute 'gradients'",
# ]
# eager = false
# requires = { fix = ["keras>=2.4"] }  # Multi-backend Keras never runs eagerly.
# ///
"""K.gradients no longer differentiates a model's output by its input.

Filter visualisation and DeepDream recipes build a symbolic gradient and compile it with
`K.function`. That needs a TensorFlow graph behind the model's tensors. Once Keras runs
eagerly there is none, and Keras 3 drops the function from `keras.backend`.
"""

import numpy as np
import tensorflow as tf
from keras import backend, layers, models


def make_model():
    return models.Sequential([layers.Dense(1, kernel_initializer="ones", input_shape=(2,))])


def repro():
    model = make_model()
    gradients = backend.gradients(model.outputs[0], model.inputs)
    return {"input": backend.function(model.inputs, gradients)([np.ones((1, 2))])[0]}


def fix():
    """Call the model on a watched tensor inside a `GradientTape`."""
    model, x = make_model(), tf.ones((1, 2))
    with tf.GradientTape() as tape:
        tape.watch(x)
        output = model(x)
    return {"input": tape.gradient(output, x)}


def expected():
    return {"input": [[1.0, 1.0]]}


if __name__ == "__main__":
    print(repro())
