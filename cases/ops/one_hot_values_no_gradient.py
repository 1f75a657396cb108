# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.one_hot"]
# keywords = "None on_value off_value learnable trainable label smoothing margin"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.one_hot"
# outcomes = "none"
# dtypes = "*"
# arguments = "on_value off_value"
# ///
"""`tf.one_hot` gives its `on_value` and `off_value` no gradient.

The `OneHot` op is marked as not differentiable, which suits its indices but not the two values that
it fills in.
"""

import tensorflow as tf

INDICES, DEPTH = [0, 2], 3


def gradient(one_hot):
    on, off = tf.Variable(0.9), tf.Variable(0.05)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(one_hot(tf.convert_to_tensor(on), tf.convert_to_tensor(off)))
    return tape.gradient(loss, {"on_value": on, "off_value": off})


def repro():
    return gradient(lambda on, off: tf.one_hot(INDICES, DEPTH, on, off))


def fix():
    """Scale and shift a plain one-hot tensor: `off + (on - off) * tf.one_hot(indices, depth)`."""
    return gradient(lambda on, off: off + (on - off) * tf.one_hot(INDICES, DEPTH))


def expected():
    return {"on_value": 2.0, "off_value": 4.0}


if __name__ == "__main__":
    print(repro())
