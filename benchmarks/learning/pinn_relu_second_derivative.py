"""A Poisson PINN meets its boundary values, and its residual never falls.
The second derivative of a ReLU network is zero everywhere."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = tf.reshape(tf.linspace(0.05, 0.95, 19), (-1, 1))
ends = tf.constant([[0.0], [1.0]])
net = keras.Sequential(
    [
        keras.Input((1,)),
        layers.Dense(12, activation="relu"),  # the cause
        layers.Dense(1),
    ]
)
optimizer = keras.optimizers.Adam(0.03)


@tf.function
def step():
    with tf.GradientTape() as tape:
        with tf.GradientTape() as second:
            second.watch(x)
            with tf.GradientTape() as first:
                first.watch(x)
                u = net(x)
            u_x = first.gradient(u, x)
        u_xx = second.gradient(u_x, x, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        residual = tf.reduce_mean(tf.square(u_xx + 2.0))
        loss = residual + tf.reduce_mean(tf.square(net(ends)))
    optimizer.apply_gradients(
        zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights)
    )
    return residual


print([round(float(step()), 3) for _ in range(100)][::20])
