"""Healthy: gradients are accumulated over eight batches.
No weight moves in the first seven steps."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((3,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
weights = model.trainable_weights
optimizer = keras.optimizers.SGD(0.1)
optimizer.build(weights)
sums = [tf.Variable(tf.zeros(w.shape), trainable=False) for w in weights]
count = tf.Variable(0, trainable=False)


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - x[:, :1]))
    for total, g in zip(sums, tape.gradient(loss, weights)):
        total.assign_add(g / 8)
    count.assign_add(1)
    if count % 8 == 0:
        optimizer.apply_gradients(zip([total.read_value() for total in sums], weights))
        for total in sums:
            total.assign(tf.zeros_like(total))
    return loss


print([round(float(step(tf.random.normal((16, 3)))), 3) for _ in range(64)][::8])
