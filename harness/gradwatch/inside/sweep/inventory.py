"""Answer a `ListApis`: what a release has, and which names mean the same thing."""

import contextlib
import functools
import inspect
import sys
from typing import Any, Dict, List

import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.shared.protocol.messages import Inventory, ListApis


def list_apis(task: ListApis) -> Inventory:
    keras = sys.modules["keras"] if hasattr(tf.keras, "ops") else tf.keras
    roots = {"tf": tf, "keras": keras, "tfp": sys.modules.get("tensorflow_probability")}
    # This is read first, since the lazy imports below can register more gradients.
    gradient_functions = tf_private.gradient_functions()
    names: Dict[Any, List[str]] = {}
    for namespace in task.namespaces:
        root, *path = namespace.split(".")
        with contextlib.suppress(AttributeError, ImportError):
            module = functools.reduce(getattr, path, roots[root])
            for name in dir(module):
                value = None if name.startswith("_") else getattr(module, name, None)
                if inspect.isfunction(value) or inspect.isclass(value):
                    names.setdefault(value, []).append(f"{namespace}.{name}")
    return Inventory(sorted(names.values()), gradient_functions)
