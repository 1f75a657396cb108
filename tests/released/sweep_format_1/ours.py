import tensorflow as tf


def right(x):
    return x * x


@tf.custom_gradient
def doubled(x):
    return x * x, lambda upstream: 4 * upstream * x


def real_only(x):
    return tf.math.softplus(x)


def by_a_constant(x):
    return tf.stop_gradient(x) * 3
