"""The repaired twin of late_half_precision_sum_of_squares.py.
The error is squared in float32."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
keras.mixed_precision.set_global_policy("mixed_float16")
model = keras.Sequential([keras.Input((3,)), layers.Dense(8, activation="tanh"), layers.Dense(1)])
optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(0.01), initial_scale=4.0)
optimizer.build(model.trainable_weights)


@tf.function
def step(x, y):
    with tf.GradientTape() as tape:
        out = model(x)
        squared = tf.square(tf.cast(out, tf.float32) - y)
        loss = tf.reduce_mean(tf.cast(squared, tf.float32))
        scaled = optimizer.scale_loss(loss)
    optimizer.apply_gradients(
        zip(tape.gradient(scaled, model.trainable_weights), model.trainable_weights)
    )
    return loss


for i in range(40):
    x = tf.random.uniform((16, 3))
    loss = step(x, x[:, :1] * (1.0 + 15.0 * i))
print(float(loss), float(optimizer.dynamic_scale.numpy()))
