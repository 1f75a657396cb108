# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["keras.Model.predict"]
# keywords = """
# none custom training loop dqn actor critic gan no gradients provided reinforcement learning
# rl policy agent q values ddpg numpy output call model directly eager keras
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/20630"]
# symptoms = ["none", "raises LookupError: (op type: IteratorGetNext)"]
# ///
"""A loss built from `model.predict` gives the weights no gradient.

`predict` is an inference loop: it splits the input into batches, runs them and
returns a NumPy array, through which the tape cannot follow. Where the loop is a
`tf.function`, the open tape may try to differentiate its data iterator and
raise instead.
"""

import numpy as np
import tensorflow as tf


def build():
    inputs = tf.keras.Input((2,))
    return tf.keras.Model(inputs, tf.keras.layers.Dense(1, use_bias=False)(inputs))


def repro():
    model, x = build(), np.array([[1.0, 2.0]], "float32")
    with tf.GradientTape() as tape:
        prediction = model.predict(x, verbose=0)
        loss = tf.reduce_sum(prediction)
    return {"kernel": tape.gradient(loss, model.trainable_weights)[0]}


def fix():
    """Call the model itself, as `model(x)`, inside the tape."""
    model, x = build(), np.array([[1.0, 2.0]], "float32")
    with tf.GradientTape() as tape:
        prediction = model(tf.constant(x))
        loss = tf.reduce_sum(prediction)
    return {"kernel": tape.gradient(loss, model.trainable_weights)[0]}


def expected():
    return {"kernel": [[1.0], [2.0]]}


if __name__ == "__main__":
    print(repro())
