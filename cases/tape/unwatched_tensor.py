# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.GradientTape.watch"]
# keywords = """
# none constant with respect to input image saliency adversarial fgsm pinn derivative of
# output inputs x feature importance integrated gradients numpy array tf.constant filter
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/29942"]
# symptoms = ["none"]
# ///
"""A tensor that the tape does not watch gets no gradient.

A tape watches trainable variables by itself and nothing else. An op is
recorded only if one of its inputs is watched at the moment it runs, so work on
a plain tensor leaves the tape empty.
"""

import tensorflow as tf


def repro():
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    return {"x": tape.gradient(y, x)}


def fix():
    """Call `tape.watch` on the tensor before its first use.

    It must be a floating-point tensor: convert a NumPy array first, and compute with the
    result.
    """
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return {"x": tape.gradient(y, x)}


def expected():
    return {"x": 6.0}


if __name__ == "__main__":
    print(repro())
