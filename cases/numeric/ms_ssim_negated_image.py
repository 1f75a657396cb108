# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# explains = ["non_finite tf.image.ssim_multiscale"]
# upstream = ["https://github.com/tensorflow/tensorflow/issues/50400"]
# symptoms = ["nan"]
# ///
"""Multiscale SSIM has a NaN gradient for images that are anticorrelated.

`tf.image.ssim_multiscale` clamps each scale's similarity at 0 and raises it to a
power below 1, whose slope at 0 is infinite. The score is 0 for all nearby images
too, so the true gradient is 0.
"""

import numpy as np
import tensorflow as tf

TARGET = np.random.RandomState(0).rand(1, 32, 32, 1).astype(np.float32)
POWERS = (0.5, 0.5)


def repro():
    target, image = tf.constant(TARGET), tf.Variable(1.0 - TARGET)
    with tf.GradientTape() as tape:
        scores = tf.image.ssim_multiscale(target, image, 1.0, POWERS)
        loss = 1.0 - tf.reduce_mean(scores)
    return {"image": tape.gradient(loss, image)}


def fix():
    """Find the images that score 0 first, swap in their targets, and mask their scores.

    Treat each colour channel as an image. Masked images need another loss term to learn from.
    """
    target, image = tf.constant(TARGET), tf.Variable(1.0 - TARGET)
    usable = tf.cast(tf.image.ssim_multiscale(target, image, 1.0, POWERS) > 0.0, tf.float32)
    with tf.GradientTape() as tape:
        safe = target + usable[:, None, None, None] * (image - target)
        scores = usable * tf.image.ssim_multiscale(target, safe, 1.0, POWERS)
        loss = 1.0 - tf.reduce_mean(scores)
    return {"image": tape.gradient(loss, image)}


def expected():
    return {"image": np.zeros_like(TARGET)}


if __name__ == "__main__":
    print(repro())
