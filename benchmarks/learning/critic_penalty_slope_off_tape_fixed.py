"""The repaired twin of critic_penalty_slope_off_tape.py.
The slope is taken while the critic's tape records."""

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
    return inner.gradient(score, points)


@tf.function
def step(real, fake):
    mixed = real + tf.random.uniform((32, 1)) * (fake - real)
    with tf.GradientTape() as tape:
        slope = slope_at(mixed)
        penalty = tf.reduce_mean((tf.norm(slope, axis=1) - 1.0) ** 2)
        loss = tf.reduce_mean(critic(fake)) - tf.reduce_mean(critic(real)) + 10.0 * penalty
    optimizer.apply_gradients(
        zip(tape.gradient(loss, critic.trainable_weights), critic.trainable_weights)
    )
    return penalty


for _ in range(30):
    penalty = step(tf.random.normal((32, 2), 2.0), tf.random.normal((32, 2)))
print(float(penalty))
