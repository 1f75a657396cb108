# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["keras.Sequential.add", "keras.layers.Layer.output"]
# keywords = """
# gradcam heatmap saliency load_model intermediate feature map activations class activation
# map cnn last conv layer
# """
# upstream = ["https://github.com/tensorflow/tensorflow/issues/75032"]
# symptoms = ["none"]
# requires = { repro_loaded = ["keras>=3"] }
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
# ///
"""Grad-CAM gets None from a Keras 3 Sequential model that was built twice.

Once the input shape is known, Keras 3 calls every layer anew on each `add`. Some releases do so
on loading too. A layer's `output` is from its first call and the model's outputs are from the
last, so Grad-CAM runs the convolution twice and the score uses the other copy.
"""

import tempfile

import tensorflow as tf


def make_model():
    model = tf.keras.Sequential()
    model.add(tf.keras.layers.Conv2D(1, 1, input_shape=(1, 1, 1), name="conv"))
    model.add(tf.keras.layers.Dense(1, kernel_initializer="ones"))
    return model


def grad_cam(model):
    cam = tf.keras.Model(model.inputs, [model.get_layer("conv").output, model.outputs[0]])
    with tf.GradientTape() as tape:
        features, score = cam(tf.ones((1, 1, 1, 1)))
    return {"features": tape.gradient(score, features)}


def repro():
    return grad_cam(make_model())


def repro_loaded():
    """The model is saved to a `.keras` file and loaded again."""
    with tempfile.TemporaryDirectory() as folder:
        make_model().save(folder + "/model.keras")
        return grad_cam(tf.keras.models.load_model(folder + "/model.keras"))


def fix():
    """Call the layers one by one inside the tape, and keep the output that you need."""
    model = make_model()
    with tf.GradientTape() as tape:
        outputs, x = {}, tf.ones((1, 1, 1, 1))
        for layer in model.layers:
            outputs[layer.name] = x = layer(x)
    return {"features": tape.gradient(x, outputs["conv"])}


def expected():
    return {"features": [[[[1.0]]]]}


if __name__ == "__main__":
    print(repro())
