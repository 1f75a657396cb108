"""Ask TensorFlow what it turns on by itself on this machine: oneDNN, and any GPU."""

import json
import os


def main(path: str) -> None:
    """Write the answer to `path` as JSON. It starts CUDA, so it runs in a process of its own."""
    import tensorflow as tf
    from tensorflow.python.framework import test_util

    config = getattr(getattr(tf, "config", None), "experimental", None)
    if hasattr(config, "list_physical_devices"):
        has_gpu = bool(tf.config.experimental.list_physical_devices("GPU"))
    else:
        has_gpu = tf.test.is_gpu_available()
    with open(path, "w", encoding="utf-8") as stream:
        json.dump({"onednn": bool(test_util.IsMklEnabled()), "gpu": bool(has_gpu)}, stream)
    # Tearing down TensorFlow's modules would take a second.
    os._exit(0)
