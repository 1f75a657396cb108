"""Whether two results of one computation differ by more than its rounding explains."""

import math
from typing import Iterator, NamedTuple, Optional, Tuple

import numpy as np

from gradwatch.shared.numeric.tolerances import Array, Precision

# Each side has rounded in its own order, so the tolerance is a multiple of one side's.
_BOTH_SIDES = 3
# Arrays are compared in chunks of this many values, so that a large weight is never copied.
_CHUNK = 2**18


class Gap(NamedTuple):
    """How far two arrays are apart.

    `largest` is the largest difference of an entry, and `size` the largest magnitude. `length` and
    `norm` are the Euclidean lengths of the difference and of the first array.
    """

    largest: float
    size: float
    length: float
    norm: float
    is_finite_alike: bool

    @property
    def share(self) -> float:
        return self.largest / self.size if self.size else 0.0

    def is_within(self, rtol: float, noise: float = 0.0, spread: float = 0.0) -> bool:
        """Whether rounding explains the gap.

        Each entry may be off by `rtol` of the largest value plus `noise`. Failing that, the
        difference's length may be up to `spread` of the array's length.
        """
        is_close = self.largest <= rtol * self.size + noise or self.length <= spread * self.norm
        return self.is_finite_alike and is_close


def relative_tolerance(precision: Precision, rtol: Optional[float] = None) -> float:
    return _BOTH_SIDES * precision.rtol if rtol is None else rtol


def gap_between(one: Array, other: Array, start: Array = None, epsilon: float = 0.0) -> Gap:
    """Measure how far two arrays are apart.

    With a `start`, their changes from it are compared, and the part of the difference that comes
    from storing values with precision `epsilon` is left out.
    """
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
    """Widen 16-bit floats, since NumPy cannot compute in bfloat16 and overflows in float16."""
    return array.astype(np.float32) if array.dtype.itemsize < 4 else array


def _chunks(one: Array, other: Array, start: Array) -> Iterator[Tuple[Array, Array, Array]]:
    flat = [array if array is None else np.asarray(array).ravel() for array in (one, other, start)]
    for at in range(0, one.size, _CHUNK):
        a, b, origin = (0 if x is None else computable(x[at : at + _CHUNK]) for x in flat)
        yield a, b, origin
