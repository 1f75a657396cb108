# /// script
# # Strategy.run does not exist before 2.2.
# dependencies = ["tensorflow>=2.2"]
#
# [tool.gradwatch]
# kind = "bug"
# symptoms = ["unmet"]
# apis = [
#     "keras.layers.Dropout",
#     "keras.layers.GaussianNoise",
#     "keras.random.SeedGenerator",
#     "tf.distribute.MirroredStrategy",
# ]
# keywords = "multi gpu identical correlated random numbers noise augmentation regularization"
# timeout = 60
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: aggregation=MEAN and a non-floating dtype is not supported"
# reason = "Keras 3.7 cannot create the integer state of a seed generator under a strategy."
# ///
"""Dropout draws the same mask on every replica.

A Keras 3 layer takes its random numbers from a seed that it keeps in a variable. The
strategy mirrors that variable, and nothing mixes in the replica's number, so examples at
the same place in each replica's batch get the same noise.
"""

import numpy as np
import tensorflow as tf


def two_replicas():
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def compare(make_layer):
    strategy = two_replicas()
    with strategy.scope():
        layer = make_layer()
    outputs = tf.function(lambda: strategy.run(lambda: layer(tf.ones([2, 32]), training=True)))()
    first, second = strategy.experimental_local_results(outputs)
    return {"replicas_differ": bool(np.any(first.numpy() != second.numpy()))}


class StatefulDropout(tf.keras.layers.Layer):
    def call(self, x, training=False):
        return tf.nn.dropout(x, 0.5) if training else x


def repro():
    return compare(lambda: tf.keras.layers.Dropout(0.5))


def repro_gaussian_noise():
    """The layer is GaussianNoise."""
    return compare(lambda: tf.keras.layers.GaussianNoise(1.0))


def fix():
    """Draw the noise with TensorFlow's own ops, such as `tf.nn.dropout`, without a seed."""
    return compare(StatefulDropout)


def expected():
    return {"replicas_differ": True}


if __name__ == "__main__":
    print(repro())
