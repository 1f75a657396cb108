# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.image.ssim_multiscale"]
# keywords = """
# ms-ssim msssim structural perceptual loss autoencoder reconstruction inverted image quality
# similarity denoising super resolution
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/50400"]
# symptoms = ["nan"]
# ///
"""Multiscale SSIM has a NaN gradient for images that are anticorrelated.

`tf.image.ssim_multiscale` clamps each scale's similarity at 0 and raises it to a power
below 1, whose slope at 0 is infinite. The score is 0 for all nearby images too, so the
true gradient is 0. The second image of the batch, a flat grey that is too dark, has a
gradient that a workaround must keep.
"""

import numpy as np
import tensorflow as tf

NOISE, FLAT = np.random.RandomState(0).rand(32, 32, 1), np.ones([32, 32, 1])
TARGET, IMAGE = np.float32([NOISE, 0.1 * FLAT]), np.float32([1.0 - NOISE, 0.05 * FLAT])
POWERS = (0.5, 0.5)


def by_image(gradient):
    return {"image": gradient[0], "grey_level": tf.reduce_sum(gradient[1])}


def repro():
    target, image = tf.constant(TARGET), tf.Variable(IMAGE)
    with tf.GradientTape() as tape:
        scores = tf.image.ssim_multiscale(target, image, 1.0, POWERS)
        loss = 1.0 - tf.reduce_mean(scores)
    return by_image(tape.gradient(loss, image))


def fix():
    """Find the images that score 0 first, swap in their targets, and mask their scores.

    Treat each colour channel as an image. Masked images need another loss term to learn from.
    """
    target, image = tf.constant(TARGET), tf.Variable(IMAGE)
    usable = tf.cast(tf.image.ssim_multiscale(target, image, 1.0, POWERS) > 0.0, tf.float32)
    with tf.GradientTape() as tape:
        safe = target + usable[:, None, None, None] * (image - target)
        scores = usable * tf.image.ssim_multiscale(target, safe, 1.0, POWERS)
        loss = 1.0 - tf.reduce_mean(scores)
    return by_image(tape.gradient(loss, image))


def expected():
    def loss(grey):  # Flat images differ in luminance only, which counts at the last scale.
        return -0.5 * np.sqrt((2 * 0.1 * grey + 1e-4) / (0.1**2 + grey**2 + 1e-4))

    slope = (loss(0.05 + 1e-7) - loss(0.05 - 1e-7)) / 2e-7
    return {"image": np.zeros_like(NOISE), "grey_level": slope}


if __name__ == "__main__":
    print(repro())
