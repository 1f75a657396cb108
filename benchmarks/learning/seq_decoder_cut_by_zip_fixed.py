"""The repaired twin of seq_decoder_cut_by_zip.py.
The gradients are zipped with all the weights."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = tf.random.normal((64, 2)) @ tf.random.normal((2, 6))
encoder = keras.Sequential([keras.Input((6,)), layers.Dense(2)])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(6)])
optimizer = keras.optimizers.Adam(0.05)


@tf.function
def step(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(decoder(encoder(batch)) - batch))
    weights = encoder.trainable_variables + decoder.trainable_variables
    grads = tape.gradient(loss, weights)
    optimizer.apply_gradients(zip(grads, weights))
    return loss


print([round(float(step(x)), 3) for _ in range(40)][::8])
