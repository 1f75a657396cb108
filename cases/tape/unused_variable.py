# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.GradientTape.gradient"]
# keywords = """
# gradients do not exist for variables warning unconnected head branch NoneType not connected
# compute_gradients fetch argument invalid type minimizing the loss pooler unused layer
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/24849",
#     "https://github.com/tensorflow/tensorflow/issues/783",
#     "https://www.tensorflow.org/guide/autodiff",
# ]
# symptoms = ["none"]
# ///
"""A variable that the loss never uses gets `None` instead of zeros.

The tape reports a missing path as `None`, to tell it from a path whose
derivative happens to be zero. Code that clips, sums or logs every gradient
then fails on that entry.
"""

import tensorflow as tf


def repro():
    used = tf.Variable(3.0)
    unused = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = used * used
    return tape.gradient(loss, {"used": used, "unused": unused})


def fix():
    """Replace `None` with zeros, once you are sure that the loss should ignore the variable."""
    used = tf.Variable(3.0)
    unused = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = used * used
    sources = {"used": used, "unused": unused}
    gradients = tape.gradient(loss, sources)
    return {k: tf.zeros_like(sources[k]) if g is None else g for k, g in gradients.items()}


def expected():
    return {"used": 6.0, "unused": [0.0, 0.0]}


if __name__ == "__main__":
    print(repro())
