"""Whether two results of one computation differ by more than its rounding explains."""

import math
from typing import Iterator, NamedTuple, Optional, Tuple

import numpy as np

from gradwatch.shared.numeric.tolerances import Array, Precision

# Both sides have rounded, each in an order of its own.
_BOTH_SIDES = 3
# So that comparing a large weight needs no copy of it.
_CHUNK = 2**18


class Gap(NamedTuple):
    """The largest difference and the largest value, and the same by Euclidean length."""

    largest: float
    size: float
    length: float
    norm: float
    is_finite_alike: bool

    @property
    def share(self) -> float:
        return self.largest / self.size if self.size else 0.0

    def is_within(self, rtol: float, noise: float = 0.0, spread: float = 0.0) -> bool:
        """`noise` is an error in each entry, and `spread` a share of the whole."""
        is_close = self.largest <= rtol * self.size + noise or self.length <= spread * self.norm
        return self.is_finite_alike and is_close


def relative_tolerance(precision: Precision, rtol: Optional[float] = None) -> float:
    return _BOTH_SIDES * precision.rtol if rtol is None else rtol


def gap_between(one: Array, other: Array, start: Array = None, epsilon: float = 0.0) -> Gap:
    """With a `start`, between the two changes from it, beyond the rounding of the stored values."""
    if one.size != other.size:
        return Gap(math.inf, 1.0, math.inf, 1.0, False)
    largest = size = length = norm = 0.0
    is_finite_alike = True
    with np.errstate(all="ignore"):
        for a, b, origin in _chunks(one, other, start):
            gap = np.abs(a - b)
            if not np.isfinite(gap.max()):
                is_finite = np.isfinite(a) & np.isfinite(b)
                is_finite_alike &= bool((np.isfinite(a) == np.isfinite(b)).all())
                a, b, origin, gap = (np.where(is_finite, x, 0) for x in (a, b, origin, gap))
            if start is not None:
                gap = np.maximum(gap - 2 * epsilon * np.abs(a), 0)
                a, b = a - origin, b - origin
            largest = max(largest, float(gap.max()))
            size = max(size, float(np.abs(a).max()), float(np.abs(b).max()))
            length, norm = length + float(gap.dot(gap)), norm + float(np.vdot(a, a).real)
    return Gap(largest, size, math.sqrt(length), math.sqrt(norm), is_finite_alike)


def computable(array: Array) -> Array:
    """NumPy has no arithmetic for bfloat16, and float16 overflows in it."""
    return array.astype(np.float32) if array.dtype.itemsize < 4 else array


def _chunks(one: Array, other: Array, start: Array) -> Iterator[Tuple[Array, Array, Array]]:
    flat = [array if array is None else np.asarray(array).ravel() for array in (one, other, start)]
    for at in range(0, one.size, _CHUNK):
        a, b, origin = (0 if x is None else computable(x[at : at + _CHUNK]) for x in flat)
        yield a, b, origin
