"""Healthy: WGAN-GP, with five critic steps for each generator step.
The critic's last bias cancels out of its loss."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
generator = keras.Sequential(
    [keras.Input((2,)), layers.Dense(8, activation="relu"), layers.Dense(2)]
)
critic = keras.Sequential(
    [keras.Input((2,)), layers.Dense(8), layers.LeakyReLU(0.2), layers.Dense(1)]
)
g_opt, c_opt = keras.optimizers.Adam(0.01, beta_1=0.5), keras.optimizers.Adam(0.01, beta_1=0.5)


@tf.function
def critic_step(real):
    with tf.GradientTape() as tape:
        fake = generator(tf.random.normal((32, 2)))
        mixed = real + tf.random.uniform((32, 1)) * (fake - real)
        with tf.GradientTape() as inner:
            inner.watch(mixed)
            score = critic(mixed)
        norm = tf.sqrt(tf.reduce_sum(inner.gradient(score, mixed) ** 2, axis=1) + 1e-12)
        loss = (
            tf.reduce_mean(critic(fake))
            - tf.reduce_mean(critic(real))
            + 10.0 * tf.reduce_mean((norm - 1.0) ** 2)
        )
    c_opt.apply_gradients(
        zip(tape.gradient(loss, critic.trainable_weights), critic.trainable_weights)
    )
    return loss


@tf.function
def generator_step():
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(critic(generator(tf.random.normal((32, 2)))))
    g_opt.apply_gradients(
        zip(tape.gradient(loss, generator.trainable_weights), generator.trainable_weights)
    )
    return loss


for _ in range(6):
    for _ in range(5):
        c_loss = critic_step(tf.random.normal((32, 2), 2.0))
    g_loss = generator_step()
print(float(c_loss), float(g_loss))
