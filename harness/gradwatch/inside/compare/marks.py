"""A few sums that stand for a tensor, by which a side that runs other ops can recognise it."""

import math
from typing import NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.shared.numeric.agreement import computable
from gradwatch.shared.numeric.tolerances import Array

_TILTS = np.cos(np.arange(4096) * 2.4).astype(np.float32)
AGREES, DIFFERS, UNKNOWN = "agrees", "differs", "unknown"


class Mark(NamedTuple):
    """Only `tilt`, a weighted sum of the first entries, depends on the layout."""

    entries: int
    norm: float
    total: float
    tilt: float


_NO_MARK = Mark(-1, 0, 0, 0)


def mark_of(array: Array) -> Mark:
    flat = computable(array).ravel()
    flat = flat.real + 0.6 * flat.imag if flat.dtype.kind == "c" else flat
    head = flat[: len(_TILTS)]
    norm, tilt = math.sqrt(abs(flat.dot(flat))), float(head.dot(_TILTS[: len(head)]))
    return Mark(flat.size, norm, float(flat.sum()), tilt)


def as_table(pairs: Sequence[Tuple[Mark, Optional[Mark]]]) -> Array:
    """A row for each tensor: its mark, and that of its gradient."""
    rows = [(*mark, *(gradient or _NO_MARK)) for mark, gradient in pairs]
    return np.array(rows, np.float64).reshape(-1, 2 * len(Mark._fields))


class Marks:
    """The other side's table."""

    def __init__(self, table: Array, rtol: float) -> None:
        self._table, self._rtol = np.asarray(table), rtol

    def has(self, mark: Mark) -> bool:
        return bool(len(self._rows_like(mark)))

    def has_exactly(self, mark: Mark) -> bool:
        return bool((self._table[:, :4] == mark).all(axis=1).any())

    def compare_gradient(self, mark: Mark, gradient: Mark) -> str:
        """Several tensors may have one value. It agrees if any of their gradients does."""
        rows = self._rows_like(mark)
        rows = rows[rows[:, 4] >= 0]
        if not len(rows):
            return UNKNOWN
        is_same_layout = self._is_near(rows[:, 3], mark.tilt, mark)
        is_placed_alike = self._is_near(rows[:, 7], gradient.tilt, gradient) | ~is_same_layout
        return (
            AGREES if (self._has_sums(rows[:, 4:], gradient) & is_placed_alike).any() else DIFFERS
        )

    def _rows_like(self, mark: Mark) -> Array:
        rows = self._table[self._table[:, 0] == mark.entries]
        return rows[self._has_sums(rows, mark)]

    def _has_sums(self, rows: Array, mark: Mark) -> Array:
        return self._is_near(rows[:, 1], mark.norm, mark) & self._is_near(
            rows[:, 2], mark.total, mark
        )

    def _is_near(self, column: Array, own: float, mark: Mark) -> Array:
        if not math.isfinite(mark.norm):
            return ~np.isfinite(column)
        with np.errstate(invalid="ignore"):
            return np.abs(column - own) <= self._rtol * max(abs(own), mark.norm)
