"""Turn whatever holds a gradient into a NumPy array."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf


class NoValue(Exception):
    """There is no number to look at; `status` says why."""

    def __init__(self, status: str) -> None:
        super().__init__(status)
        self.status = status


def to_array(value: Any) -> Any:
    if value is None:
        raise NoValue("none")
    if isinstance(value, Mapping):
        return to_array([value[key] for key in sorted(value, key=str)])
    if isinstance(value, (list, tuple)):
        if any(part is None for part in value):
            raise NoValue("none")
        parts = [to_array(part) for part in value]
        if len({part.shape for part in parts}) > 1:
            return np.concatenate([part.ravel() for part in parts])
        return np.array(parts)
    if isinstance(value, (tf.IndexedSlices, tf.SparseTensor)):
        return _densify(value)
    if hasattr(value, "flat_values"):
        return to_array(value.flat_values)
    if "KerasTensor" in type(value).__name__:
        raise NoValue("symbolic")
    if hasattr(value, "numpy") or hasattr(value, "graph"):
        try:
            return np.asarray(value.numpy())
        except (AttributeError, NotImplementedError):
            raise NoValue("symbolic") from None
    return np.asarray(value)


def is_numeric(array: Any) -> bool:
    return array.dtype.kind in "iufc" or array.dtype.name == "bfloat16"


def widen(array: Any) -> Any:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _densify(sparse: Any) -> Any:
    values, indices = to_array(sparse.values), to_array(sparse.indices)
    if sparse.dense_shape is None:
        return values
    dense = np.zeros(to_array(sparse.dense_shape), values.dtype)
    np.add.at(dense, tuple(indices.T) if isinstance(sparse, tf.SparseTensor) else indices, values)
    return dense
