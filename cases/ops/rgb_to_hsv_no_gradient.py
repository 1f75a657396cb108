# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "unimplemented"
# apis = ["tf.image.rgb_to_hsv"]
# keywords = "none color space conversion hue saturation no gradients provided colour image loss"
# upstream = ["https://github.com/tensorflow/tensorflow/pull/30152"]
# symptoms = [
#     "none",
#     "raises InvalidArgumentError: was expected to be a float tensor but is a double tensor",
# ]
#
# [[tool.gradwatch.owns]]
# apis = "tf.image.rgb_to_hsv"
# outcomes = "raises"
# dtypes = "float64 float16 bfloat16"
# tensorflow = "<2.12"
# ///
"""A loss on the output of `tf.image.rgb_to_hsv` gives no gradient.

The `RGBToHSV` op is marked as not differentiable, although it is smooth wherever a
pixel's three channels differ. Backpropagation stops there without an error. The
gradient function that was added later at first worked in float32 only, and raised for
float64.
"""

import tensorflow as tf


def repro():
    rgb = tf.Variable([[[[0.8, 0.5, 0.2]]]])
    with tf.GradientTape() as tape:
        saturation = tf.image.rgb_to_hsv(rgb)[..., 1]
        loss = tf.reduce_sum(saturation)
    return {"rgb": tape.gradient(loss, rgb)}


def repro_float64():
    """The image is float64."""
    rgb = tf.Variable([[[[0.8, 0.5, 0.2]]]], dtype=tf.float64)
    with tf.GradientTape() as tape:
        saturation = tf.image.rgb_to_hsv(rgb)[..., 1]
        loss = tf.reduce_sum(saturation)
    return {"rgb": tape.gradient(loss, rgb)}


def fix():
    """Compute the HSV channels that you need from the largest and smallest RGB channel."""
    rgb = tf.Variable([[[[0.8, 0.5, 0.2]]]])
    with tf.GradientTape() as tape:
        value = tf.reduce_max(rgb, axis=-1)
        saturation = (value - tf.reduce_min(rgb, axis=-1)) / tf.maximum(value, 1e-6)
        loss = tf.reduce_sum(saturation)
    return {"rgb": tape.gradient(loss, rgb)}


def expected():
    # The saturation of this pixel is 1 - blue / red.
    return {"rgb": [[[[0.2 / 0.8**2, 0.0, -1 / 0.8]]]]}


if __name__ == "__main__":
    print(repro())
