# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/39900"]
# apis = ["keras.layers.Lambda", "keras.models.load_model"]
# keywords = "activity_regularizer sparsity penalty missing model.losses empty get_config"
# symptoms = ["wrong"]
# eager = false
#
# [[tool.gradwatch.blocked]]
# symptom = "raises ValueError: NoneType copy mode not allowed"
# reason = "With NumPy 1, Keras 3.16 cannot turn a variable into an array."
#
# [[tool.gradwatch.blocked]]
# symptom = "raises TypeError: Could not locate function 'identity'"
# reason = "Early Keras 3 does not find a Lambda's function in `custom_objects`."
# ///
"""A Lambda layer loses its activity regularizer when the model is saved.

Every layer accepts an `activity_regularizer`, but in Keras 2 only some of them, such as `Dense`,
write it into the configuration from which the model is loaded.
"""

import numpy as np
import tensorflow as tf


def step_after_loading(*layers):
    dense = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    tf.keras.Sequential([dense, *layers]).save("model.h5")
    model = tf.keras.models.load_model("model.h5", custom_objects={"identity": identity})
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    model.train_on_batch(np.ones((1, 1)), np.zeros((1, 1)))
    return {"change": model.get_weights()[0] - 1}


def identity(x):
    return x


def repro():
    penalty = tf.keras.regularizers.l2(0.5)
    return step_after_loading(tf.keras.layers.Lambda(identity, activity_regularizer=penalty))


def fix():
    """Put the penalty in an `ActivityRegularization` layer after the `Lambda`."""
    penalty = tf.keras.layers.ActivityRegularization(l2=0.5)
    return step_after_loading(tf.keras.layers.Lambda(identity), penalty)


def expected():
    # The error contributes 2 to the gradient, and the penalty 1.
    return {"change": [[-0.1 * (2 + 1)]]}


if __name__ == "__main__":
    print(repro())
