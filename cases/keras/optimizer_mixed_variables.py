# /// script
# # Keras optimizers have no apply_gradients before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = [
#   "https://github.com/keras-team/keras/issues/20517",
#   "https://github.com/tensorflow/addons/issues/2871",
# ]
# symptoms = ["raises AttributeError: has no attribute 'overwrite_with_gradient'"]
# requires = { fix = ["keras>=3"] }
# ///
"""A Keras 3 optimizer fails on a tf.Variable that follows a layer's weights.

The optimizer checks only the first variable for an attribute of Keras's own variables,
and then reads it from all of them. A plain `tf.Variable` further down the list, such as
the unknown coefficient of an inverse problem, does not have it.
"""

import tensorflow as tf


def one_step(coefficient):
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    with tf.GradientTape() as tape:
        loss = dense(tf.constant([[3.0]])) * coefficient
    variables = [dense.kernel, coefficient]
    tf.keras.optimizers.SGD(0.1).apply_gradients(zip(tape.gradient(loss, variables), variables))
    return {"kernel": dense.kernel.numpy() - 1, "coefficient": coefficient.numpy() - 2}


def repro():
    return one_step(tf.Variable(2.0))


def fix():
    """Make the extra parameter a `keras.Variable`."""
    return one_step(tf.keras.Variable(tf.constant(2.0)))


def expected():
    return {"kernel": [[-0.1 * 3 * 2]], "coefficient": -0.1 * 3}


if __name__ == "__main__":
    print(repro())
