# /// script
# dependencies = ["tensorflow>=2"]
#
# [tool.gradwatch]
# symptoms = ["none"]
# rtol = 1e-3
# requires = { fix_with_zeros = ["tensorflow>=2.4"] }
# ///
"""A list of gradients is one entry."""

import tensorflow as tf


def gradients(**options):
    used, unused = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(used**2)
    return tape.gradient(loss, [used, unused], **options)


def repro():
    return gradients()


def fix_with_zeros():
    """Ask for zeros."""
    return gradients(unconnected_gradients="zero")


def expected():
    return [[2.0, 4.0], [0.0, 0.0]]
