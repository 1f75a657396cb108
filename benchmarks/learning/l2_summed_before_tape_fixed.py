"""The repaired twin of l2_summed_before_tape.py.
The penalty is summed on the tape."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = tf.random.normal((32, 10))
y = x[:, :1]
model = keras.Sequential([keras.Input((10,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
for _ in range(15):
    with tf.GradientTape() as tape:
        decay = tf.add_n([tf.nn.l2_loss(layer.kernel) for layer in model.layers])
        error = tf.reduce_mean(tf.square(model(x) - y))
        loss = error + 0.1 * decay
    optimizer.apply_gradients(
        zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    )
print(float(error), float(decay))
