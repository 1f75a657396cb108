# /// script
# # Keras optimizers have no apply_gradients before 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/keras-team/tf-keras/issues/161"]
# symptoms = ["raises ValueError: Cannot convert a partially known TensorShape"]
# ///
"""SGD cannot update a variable whose shape is partly unknown.

The optimizer that replaced Keras 2's old one allocates a momentum for every variable from
its static shape, even when momentum is off. A dimension of `None` has no size to allocate.
"""

import tensorflow as tf


def repro():
    weight = tf.Variable([0.0, 0.0], shape=[None])
    tf.keras.optimizers.SGD(0.1).apply_gradients([(tf.constant([1.0, 2.0]), weight)])
    return {"weight": weight.numpy()}


def fix():
    """Use TensorFlow's own gradient descent optimizer, which keeps no state."""
    weight = tf.Variable([0.0, 0.0], shape=[None])
    optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.1)
    optimizer.apply_gradients([(tf.constant([1.0, 2.0]), weight)])
    return {"weight": weight.numpy()}


def expected():
    return {"weight": [-0.1, -0.2]}


if __name__ == "__main__":
    print(repro())
