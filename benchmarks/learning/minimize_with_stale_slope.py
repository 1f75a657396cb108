"""minimize fits the intercept of a line, and never its slope.
The product with the slope is computed once, outside the loss function."""

import tensorflow as tf

keras = tf.keras
keras.utils.set_random_seed(0)
x = tf.random.normal((64,))
y = 3.0 * x + 1.0
slope, intercept = tf.Variable(0.1, name="slope"), tf.Variable(0.0, name="intercept")
trend = slope * x  # the cause


def loss():
    return tf.reduce_mean(tf.square(trend + intercept - y))


optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.1)
for _ in range(30):
    optimizer.minimize(loss, var_list=[slope, intercept])
print(float(slope), float(intercept))
