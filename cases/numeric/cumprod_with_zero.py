# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# explains = ["non_finite Cumprod"]
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/3862",
#     "https://github.com/tensorflow/tensorflow/issues/119430",
#     "https://github.com/tensorflow/tensorflow/issues/61117",
# ]
# symptoms = ["nan", "zero"]
# ///
"""A zero in the input of `tf.math.cumprod` gets a NaN or a zero gradient.

The gradient function finds the product of the other factors by dividing each
product by the input, which is 0 / 0 here. Some releases return that NaN; others
replace it with 0, which is silently wrong. The gradient of `tf.reduce_prod` is made
of cumulative products, so its second derivative has the same fault.
"""

import itertools

import tensorflow as tf


def repro():
    cumprod = getattr(tf, "cumprod", None) or tf.math.cumprod
    x = tf.Variable([0.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        products = cumprod(x)
        loss = tf.reduce_sum(products)
    return {"x": tape.gradient(loss, x)}


def fix():
    """Build the running products by multiplying one element at a time."""
    x = tf.Variable([0.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        products = tf.stack(list(itertools.accumulate(tf.unstack(x), tf.multiply)))
        loss = tf.reduce_sum(products)
    return {"x": tape.gradient(loss, x)}


def expected():
    return {"x": [1.0 + 2.0 + 2.0 * 3.0, 0.0, 0.0]}


if __name__ == "__main__":
    print(repro())
