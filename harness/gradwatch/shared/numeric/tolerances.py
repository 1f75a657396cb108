"""How far two values of a dtype may differ and still be the same."""

from typing import Any, NamedTuple, Optional

import numpy as np

Array = Any


class Precision(NamedTuple):
    """`atol` is for values of size 1. Past `largest`, a square overflows."""

    epsilon: float
    rtol: float
    atol: float
    largest: float


DOUBLE = Precision(2.0**-52, 1e-6, 1e-9, 1e154)
SINGLE = Precision(2.0**-23, 1e-4, 1e-6, 1e19)
_NARROW = {
    "float32": SINGLE,
    "complex64": SINGLE,
    "float16": Precision(2.0**-10, 1e-2, 1e-3, 255.0),
    "bfloat16": Precision(2.0**-7, 5e-2, 1e-2, 1e19),
}
# Some gradients are series or quadratures that are good to about four digits.
_SMALLEST_FAULT = 1e-3


def precision_of(*dtypes: str) -> Precision:
    """The coarsest among these dtypes. Integers are as exact as float64."""
    return max((_NARROW.get(dtype, DOUBLE) for dtype in dtypes), default=DOUBLE)


def is_numeric(array: Array) -> bool:
    return bool(array.dtype.kind in "iufc" or array.dtype.name == "bfloat16")


def widen(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def size_of(array: Array) -> float:
    """The largest finite magnitude, or 0."""
    magnitudes = np.abs(np.ravel(array))
    magnitudes = magnitudes[np.isfinite(magnitudes)]
    return float(magnitudes.max()) if magnitudes.size else 0.0


def allowance(
    truth: Array, dtype: str, rtol: Optional[float] = None, atol: Optional[float] = None
) -> Array:
    """For each expected value, the difference that rounding in `dtype` can explain."""
    precision = precision_of(dtype)
    if atol is None:
        size = size_of(truth) or 1.0
        # A zero is what large terms leave when they cancel. Any other value must not be able
        # to hide beside a large neighbour.
        atol = precision.atol * np.where(truth == 0, size, min(size, 1.0))
    return atol + (precision.rtol if rtol is None else rtol) * np.abs(truth)


def fault_allowance(truth: Array, precision: Precision, magnitude: Array) -> Array:
    """As `allowance`, for a computation that nobody has tuned a tolerance to.

    A difference beyond this is a wrong formula, and not an approximation or lost digits.
    Each row of `truth` is one result; `magnitude` is the largest value that went in or came out.
    """
    relative = (_SMALLEST_FAULT + 2 * precision.rtol) * np.abs(truth)
    beside_others = 2 * precision.rtol * np.abs(truth).max(axis=-1, keepdims=True)
    return relative + beside_others + 16 * precision.epsilon * np.maximum(magnitude, 1.0)
