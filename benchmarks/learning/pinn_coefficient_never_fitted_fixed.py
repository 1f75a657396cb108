"""The repaired twin of pinn_coefficient_never_fitted.py.
The rate is among the sources."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
t = tf.reshape(tf.linspace(0.0, 1.0, 24), (-1, 1))
observed = tf.exp(-2.0 * t)
net = keras.Sequential([keras.Input((1,)), layers.Dense(12, activation="tanh"), layers.Dense(1)])
rate = tf.Variable(0.5, name="rate")
params = [*net.trainable_variables, rate]


@tf.function
def step():
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(t)
            u = net(t)
        residual = inner.gradient(u, t) + rate * u
        loss = tf.reduce_mean((u - observed) ** 2) + 0.1 * tf.reduce_mean(residual**2)
    for p, g in zip(params, outer.gradient(loss, params)):
        p.assign_sub(0.05 * g)
    return loss


for _ in range(100):
    loss = step()
print(float(loss), float(rate))
