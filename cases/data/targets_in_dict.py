# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.Model.fit", "tf.data.Dataset.map"]
# keywords = """
# labels dictionary features tfds as_supervised tfrecord y_true pipeline no gradients provided
# for any variable huggingface bert
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/38631"]
# symptoms = [
#     "raises ValueError: No gradients provided for any variable",
#     "raises TypeError: Target data is missing",
#     "raises ValueError: Target data is missing",
#     "raises ValueError: None values not supported",
#     "raises AttributeError: 'NoneType' object has no attribute 'shape'",
#     "raises IndexError: list index out of range",
#     "raises IndexError: tuple index out of range",
#     "raises InvalidArgumentError: Expected begin[0] == 0 (got 1) and size[0] == 0",
#     "raises ValueError: as a list or tuple of 2",
#     "zero",
# ]
# eager = false
# ///
"""A dataset that yields inputs and targets in one dict trains nothing.

`fit` takes an element that is not a tuple as the inputs alone, whatever its keys are called. The
targets are then `None`, and there is no loss to differentiate. Some TensorFlow 1 releases feed the
sample weights in their place. The one-hot encoding, which has no gradient and so gets the blame,
plays no part.
"""

import numpy as np
import tensorflow as tf

X, LABELS = np.float32([[1.0, 2.0]]), [0]


def weight_change(make_element, loss="categorical_crossentropy"):
    dataset = tf.data.Dataset.from_tensors((X, LABELS)).map(make_element).repeat()
    inputs = tf.keras.Input((2,), name="inputs")
    layer = tf.keras.layers.Dense(2, "softmax", kernel_initializer="zeros", name="targets")
    model = tf.keras.Model(inputs, layer(inputs))
    model.compile(tf.keras.optimizers.SGD(0.1), loss)
    model.fit(dataset, steps_per_epoch=1, verbose=0)
    kernel, bias = model.get_weights()
    return {"kernel": kernel, "bias": bias}


def repro():
    return weight_change(lambda x, y: {"inputs": x, "targets": tf.one_hot(y, 2)})


def fix():
    """Yield `(inputs, targets)` tuples. The inputs may be a dict, and the targets one-hot."""
    return weight_change(lambda x, y: (x, tf.one_hot(y, 2)))


def nonfix_integer_targets():
    """Drop `tf.one_hot` and use the sparse loss. The targets are still among the inputs."""
    loss = "sparse_categorical_crossentropy"
    return weight_change(lambda x, y: {"inputs": x, "targets": y}, loss)


def nonfix_two_dicts():
    """Yield a dict of inputs and a dict of targets. A model with one output may refuse that."""
    return weight_change(lambda x, y: ({"inputs": x}, {"targets": tf.one_hot(y, 2)}))


def expected():
    step = -0.1 * (np.array([0.5, 0.5]) - [1.0, 0.0])
    return {"kernel": np.outer(X, step), "bias": step}


if __name__ == "__main__":
    print(repro())
