"""A WGAN critic ignores its gradient penalty.
The slope is taken before the critic's tape opens."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
critic = keras.Sequential(
    [keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(1, use_bias=False)]
)
optimizer = keras.optimizers.Adam(0.03)


def slope_at(points):
    with tf.GradientTape() as inner:
        inner.watch(points)
        score = critic(points)
    return inner.gradient(score, points)  # the cause


@tf.function
def step(real, fake):
    mixed = real + tf.random.uniform((32, 1)) * (fake - real)
    slope = slope_at(mixed)  # the cause
    with tf.GradientTape() as tape:
        penalty = tf.reduce_mean((tf.norm(slope, axis=1) - 1.0) ** 2)
        loss = tf.reduce_mean(critic(fake)) - tf.reduce_mean(critic(real)) + 10.0 * penalty
    optimizer.apply_gradients(
        zip(tape.gradient(loss, critic.trainable_weights), critic.trainable_weights)
    )
    return penalty


for _ in range(30):
    penalty = step(tf.random.normal((32, 2), 2.0), tf.random.normal((32, 2)))
print(float(penalty))
