"""The values of all living variables, to put back what a function changed on the side."""

import contextlib
import gc
from typing import Any, List, Tuple

import numpy as np
import tensorflow as tf


class Snapshot:
    def __init__(self) -> None:
        self._saved: List[Tuple[Any, Any]] = []
        for found in gc.get_objects():
            if issubclass(type(found), tf.Variable):
                # A variable of a graph, or one without a value yet, cannot be read.
                with contextlib.suppress(Exception):
                    value = found.read_value()
                    value.numpy()
                    self._saved.append((found, value))

    def changed(self) -> List[Tuple[Any, Any]]:
        """Return each variable that has changed, with its earlier value."""
        return [(variable, old) for variable, old in self._saved if not _holds(variable, old)]


def restore(pairs: List[Tuple[Any, Any]]) -> None:
    for variable, value in pairs:
        variable.assign(value)


def _holds(variable: Any, value: Any) -> bool:
    return bool(np.asarray(variable.numpy()).tobytes() == np.asarray(value.numpy()).tobytes())
