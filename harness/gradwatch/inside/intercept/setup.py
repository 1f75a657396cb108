"""Put TensorFlow in the state in which every variant starts.

`gradwatch show --script` prints from this file, so each function has its own imports.
"""


def enable_eager_execution() -> None:
    import tensorflow as tf

    if hasattr(tf, "enable_eager_execution"):
        tf.enable_eager_execution()
        # TensorFlow 1.10 refuses tf.Variable in eager mode, and has this spelling instead.
        if tf.__version__.startswith("1.10."):
            tf.Variable = tf.contrib.eager.Variable


def seed_generators() -> None:
    import random
    import sys

    import numpy as np
    import tensorflow as tf

    random.seed(0)
    np.random.seed(0)
    (getattr(tf, "set_random_seed", None) or tf.random.set_seed)(0)
    # tf-keras draws its seeds from `random`. Its own seeding breaks layers on Python 3.12.
    utilities = getattr(sys.modules.get("keras"), "utils", None)
    getattr(utilities, "set_random_seed", random.seed)(0)
