# /// script
# dependencies = ["tensorflow", "keras"]
#
# [tool.gradwatch]
# kind = "pitfall"
# upstream = [
#   "https://github.com/tensorflow/tensorflow/issues/29108",
#   "https://github.com/tensorflow/tensorflow/issues/36001",
# ]
# symptoms = ["wrong"]
# eager = false
# requires = { fix = ["keras>=2.4"] }
# ///
"""clipnorm clips each weight's gradient by itself, which turns the step.

Multi-backend Keras 2 scaled all gradients by their joint norm. `tf.keras`, and the `keras`
package since it took that code over, clip one tensor at a time under the same argument.
The wanted step is the original one, which keeps the gradient's direction.
"""

import numpy as np
from keras import layers, models, optimizers


def fit_one_step(**clipping):
    # By name, because some releases of `keras` do not export `optimizers.SGD`.
    optimizer = optimizers.deserialize({"class_name": "SGD", "config": clipping})
    dense = layers.Dense(1, kernel_initializer="zeros", input_shape=(1,))
    model = models.Sequential([dense])
    model.compile(optimizer, "mse")
    model.fit(np.array([[0.75]]), np.array([[2.0]]), verbose=0)
    kernel, bias = dense.get_weights()
    return {"kernel": kernel, "bias": bias}


def repro():
    return fit_one_step(clipnorm=1.0)


def fix():
    """Pass `global_clipnorm` instead of `clipnorm`."""
    return fit_one_step(global_clipnorm=1.0)


def expected():
    # The gradient is (-3, -4), with norm 5, and the default learning rate is 0.01.
    return {"kernel": [[0.01 * 3 / 5]], "bias": [0.01 * 4 / 5]}


if __name__ == "__main__":
    print(repro())
