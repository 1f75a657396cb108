# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.math.zeta"]
# keywords = "None hurwitz riemann zipf power law exponent normalizer"
# symptoms = ["none"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.math.zeta"
# outcomes = "none zero"
# arguments = "x"
# ///
"""`tf.math.zeta` gives `x` no gradient.

Its gradient function covers only `q`. So the likelihood of a power law, which divides by zeta(x,
q), silently lacks that term's share of the gradient by its exponent.
"""

import tensorflow as tf


def gradient(zeta):
    x = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        total = zeta(tf.convert_to_tensor(x), 1.0)
    return {"x": tape.gradient(total, x)}


def repro():
    return gradient(tf.math.zeta)


def fix():
    """Add up the first terms of the series yourself, and estimate the rest by an integral."""

    def zeta(x, q, terms=100):
        head = tf.reduce_sum((q + tf.range(terms, dtype=x.dtype)) ** -x)
        return head + (q + terms - 0.5) ** (1 - x) / (x - 1)

    return gradient(zeta)


def expected():
    # This is the known derivative of Riemann's zeta function at 2.
    return {"x": -0.9375482543}


if __name__ == "__main__":
    print(repro())
