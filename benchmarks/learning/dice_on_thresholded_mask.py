"""Only the cross-entropy trains a segmenter; the Dice term does nothing.
Dice is computed on a thresholded mask."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(48, 6, 6, 1)).astype("float32")
y = (x > 0.8).astype("float32")


def combined(truth, prob):
    mask = tf.cast(prob > 0.5, tf.float32)  # the cause
    overlap = tf.reduce_sum(truth * mask)
    dice = (2.0 * overlap + 1.0) / (tf.reduce_sum(truth) + tf.reduce_sum(mask) + 1.0)
    entropy = tf.reduce_mean(keras.losses.binary_crossentropy(truth, prob))
    return 0.1 * entropy + (1.0 - dice)


model = keras.Sequential(
    [
        keras.Input((6, 6, 1)),
        layers.Conv2D(4, 3, padding="same", activation="relu"),
        layers.Conv2D(1, 1, activation="sigmoid"),
    ]
)
model.compile(keras.optimizers.Adam(0.03), combined)
print(model.fit(x, y, batch_size=8, epochs=3, verbose=0).history["loss"])
