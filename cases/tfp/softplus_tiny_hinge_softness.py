# /// script
# dependencies = ["tensorflow", "tensorflow-probability"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tfp.bijectors.Softplus.forward"]
# keywords = "relu limit sharp hinge single precision cancellation temperature annealing"
# symptoms = ["wrong"]
#
# [[tool.gradwatch.owns]]
# apis = "tfb.Softplus.forward"
# outcomes = "wrong"
# dtypes = "float32"
# points = "hinge_softness=tiny"
# arguments = "hinge_softness"
# ///
"""In float32, the Softplus bijector gives a tiny `hinge_softness` rounding noise as its gradient.

It computes c * softplus(x / c). For a positive x, the two uses of c give gradients of x / c and -x
/ c, which should cancel. With a small c they are large, and their rounding errors remain.
"""

import math

import tensorflow as tf
import tensorflow_probability as tfp

X = [0.0, 0.7, 1.3, 2.9]


def gradient(softplus):
    softness = tf.Variable(1e-6)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(softplus(tf.constant(X), tf.convert_to_tensor(softness)))
    return {"hinge_softness": tape.gradient(loss, softness)}


def repro():
    return gradient(lambda x, c: tfp.bijectors.Softplus(hinge_softness=c).forward(x))


def fix():
    """Cast the input and `hinge_softness` to float64."""

    def softplus(x, c):
        wide = tfp.bijectors.Softplus(hinge_softness=tf.cast(c, tf.float64))
        return wide.forward(tf.cast(x, tf.float64))

    return gradient(softplus)


def expected():
    # Only the result at 0, which is c * log(2), depends on so small a c.
    return {"hinge_softness": math.log(2)}


if __name__ == "__main__":
    print(repro())
