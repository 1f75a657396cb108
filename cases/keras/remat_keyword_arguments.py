# /// script
# # RematScope is new in Keras 3.9.
# dependencies = ["tensorflow", "keras>=3.9"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/keras-team/keras/issues/21207"]
# symptoms = ["raises ValueError: supports keywords arguments only when eager execution is enabled"]
# ///
"""fit fails on a layer under RematScope that takes a `training` argument.

Keras wraps the layer's `call` in `tf.recompute_grad` and passes `training` by keyword.
That wrapper is built on `tf.custom_gradient`, which takes no keywords in a graph.
"""

import keras
import numpy as np


def fit_one_step(**options):
    with keras.RematScope(mode="full"):
        norm = keras.layers.BatchNormalization(epsilon=0.25)
    model = keras.Sequential([keras.Input((1,)), norm])
    model.compile(keras.optimizers.SGD(0.1), "mse", **options)
    model.fit(np.array([[-1.0], [1.0]]), np.zeros((2, 1)), verbose=0)
    return {"gamma": norm.gamma.numpy() - 1}


def repro():
    return fit_one_step()


def fix():
    """Compile with `run_eagerly=True`, at the cost of graph speed."""
    return fit_one_step(run_eagerly=True)


def expected():
    # The loss is gamma**2 * variance / (variance + epsilon), and the variance is 1.
    return {"gamma": [-0.1 * 2 / 1.25]}


if __name__ == "__main__":
    print(repro())
