# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/15219",
#     "https://github.com/tensorflow/tensorflow/issues/2598",
# ]
# symptoms = ["raises TypeError: Second-order gradient for while loops not supported"]
# eager = false
# ///
"""`tf.gradients` cannot differentiate twice through `tf.foldl` or `tf.scan`.

Both are built on a graph while loop, even for a list of known length. The
original form of that loop keeps its forward values on stacks that have no
gradient, so its backward loop cannot be differentiated again.
"""

import functools

import tensorflow as tf


def second_derivative(product):
    session = tf.Session if hasattr(tf, "Session") else tf.compat.v1.Session
    with tf.Graph().as_default(), session() as sess:
        x = tf.constant(2.0)
        slope = tf.gradients(product([x, x, x]), x)[0]
        return sess.run(tf.gradients(slope, x)[0])


def repro():
    return {"x": second_derivative(lambda factors: tf.foldl(tf.multiply, tf.stack(factors)))}


def fix():
    """Fold in Python, so that the graph holds no loop."""
    return {"x": second_derivative(lambda factors: functools.reduce(tf.multiply, factors))}


def expected():
    return {"x": 12.0}


if __name__ == "__main__":
    print(repro())
