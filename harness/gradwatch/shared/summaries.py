"""A few numbers that stand for an array, so that it can be compared without being stored."""

import math
import zlib
from typing import Optional, Sequence

import numpy as np

from gradwatch.shared.numeric.agreement import Gap
from gradwatch.shared.numeric.tolerances import SINGLE, Array, is_numeric

_PROJECTIONS = 3


def summarise(array: Array) -> Array:
    """Return the array's size, its norm and its projections on fixed random directions.

    Entries that are not finite count as zero, and make the last number NaN instead of zero.
    A string counts as one byte of its checksum, which is too little to confirm a guess.
    """
    flat = np.asarray(array).ravel()
    if flat.dtype.kind == "c":
        flat = flat.real + 0.6 * flat.imag
    elif flat.dtype.kind != "b" and not is_numeric(flat):
        flat = np.array([zlib.crc32(entry) % 256 for entry in flat])
    flat = flat.astype(np.float64)
    is_finite = np.isfinite(flat)
    flat[~is_finite] = 0
    directions = np.random.RandomState(0)
    projections = [flat.dot(directions.randn(flat.size)) for _ in range(_PROJECTIONS)]
    last = 0.0 if is_finite.all() else math.nan
    return np.array([flat.size, np.linalg.norm(flat), *projections, last])


def gap_between_summaries(
    one: Array, other: Array, start: Optional[Array] = None, epsilon: float = 0.0
) -> Gap:
    """Estimate what `gap_between` gives for the arrays that these summaries stand for."""
    if one[0] != other[0]:
        return Gap(math.inf, 1.0, math.inf, 1.0, False)
    norm = float(max(one[1], other[1]))
    length = max(_length(one, other) - 4 * epsilon * norm, 0.0)
    if start is not None:
        norm = max(_length(one, start), _length(other, start))
    root = math.sqrt(max(one[0], 1))
    is_finite_alike = math.isnan(one[-1]) == math.isnan(other[-1])
    return Gap(length / root, norm / root, length, norm, is_finite_alike)


def summaries_agree(ones: Sequence[Array], others: Sequence[Array]) -> bool:
    """Return whether two lists of summaries stand for the same arrays, up to float32 rounding."""
    pairs = zip(map(np.array, ones), map(np.array, others))
    gaps = (gap_between_summaries(one, other) for one, other in pairs)
    return len(ones) == len(others) and all(gap.is_within(SINGLE.rtol) for gap in gaps)


def _length(one: Array, other: Array) -> float:
    """Estimate the norm of the difference between two arrays from their projections."""
    return float(np.sqrt(np.mean((one[2:-1] - other[2:-1]) ** 2)))
