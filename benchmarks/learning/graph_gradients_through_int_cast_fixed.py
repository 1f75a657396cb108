"""The repaired twin of graph_gradients_through_int_cast.py.
The image stays in floating point."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4, 4, 1)), layers.Flatten(), layers.Dense(2)])
image = tf.random.uniform((1, 4, 4, 1))


@tf.function
def direction(img):
    pixels = img * 255.0
    logits = model(tf.cast(pixels, tf.float32) / 127.5 - 1.0)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[1], logits=logits)
    return tf.gradients(loss, img)[0]


print(direction(image))
