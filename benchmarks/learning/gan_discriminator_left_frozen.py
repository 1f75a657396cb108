"""The discriminator of a GAN never changes.
It was frozen, as old tutorials do, so its own update has no weights."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
generator = keras.Sequential(
    [keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(2)]
)
judge = keras.Sequential([keras.Input((2,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
judge.trainable = False  # the cause
bce = keras.losses.BinaryCrossentropy(from_logits=True)


def descend(tape, loss, weights):
    for w, g in zip(weights, tape.gradient(loss, weights)):
        w.assign_sub(0.05 * g)


for _ in range(12):
    real = tf.random.normal((32, 2), mean=2.0)
    with tf.GradientTape() as d_tape, tf.GradientTape() as g_tape:
        on_fake = judge(generator(tf.random.normal((32, 2))))
        on_real = judge(real)
        d_loss = bce(tf.ones_like(on_real), on_real) + bce(tf.zeros_like(on_fake), on_fake)
        g_loss = bce(tf.ones_like(on_fake), on_fake)
    descend(g_tape, g_loss, generator.trainable_weights)
    descend(d_tape, d_loss, judge.trainable_weights)
print(float(d_loss), float(g_loss))
