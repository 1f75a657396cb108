"""The repaired twin of pinn_column_sliced_afterwards.py.
The gradient is taken for the whole input, and then sliced."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
points = tf.random.uniform((32, 2))
net = keras.Sequential([keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
optimizer = keras.optimizers.Adam(0.02)
for _ in range(10):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(points)
            u = net(points)
        u_t = inner.gradient(u, points)[:, 1:]
        loss = tf.reduce_mean(tf.square(u_t + u - 1.0))
    optimizer.apply_gradients(
        zip(outer.gradient(loss, net.trainable_weights), net.trainable_weights)
    )
print(float(loss))
