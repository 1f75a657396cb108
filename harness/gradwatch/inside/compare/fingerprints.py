"""A few sums by which one side recognises a tensor of the other, whatever op computed it."""

import math
from typing import NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.shared.numeric.agreement import computable
from gradwatch.shared.numeric.tolerances import Array

_WEIGHTS = np.cos(np.arange(4096) * 2.4).astype(np.float32)


class Fingerprint(NamedTuple):
    """Only `weighted`, a weighted sum of the first entries, changes when a tensor is transposed."""

    entries: int
    norm: float
    total: float
    weighted: float


def fingerprint_of(array: Array) -> Fingerprint:
    flat = computable(array).ravel()
    flat = flat.real + 0.6 * flat.imag if flat.dtype.kind == "c" else flat
    head = flat[: len(_WEIGHTS)]
    norm, weighted = math.sqrt(abs(flat.dot(flat))), float(head.dot(_WEIGHTS[: len(head)]))
    return Fingerprint(flat.size, norm, float(flat.sum()), weighted)


def as_table(pairs: Sequence[Tuple[Fingerprint, Optional[Fingerprint]]]) -> Array:
    """Return a row for each tensor, with its fingerprint and then that of its gradient."""
    rows = [(*own, *(gradient or (-1, 0, 0, 0))) for own, gradient in pairs]
    return np.array(rows, np.float64).reshape(-1, 2 * len(Fingerprint._fields))


class FingerprintTable:
    def __init__(self, table: Array, rtol: float) -> None:
        self._table, self._rtol = np.asarray(table), rtol

    def has(self, own: Fingerprint) -> bool:
        return bool(len(self._rows_like(own)))

    def has_exactly(self, own: Fingerprint) -> bool:
        return bool((self._table[:, :4] == own).all(axis=1).any())

    def has_gradient(self, own: Fingerprint, gradient: Fingerprint) -> Optional[bool]:
        """Return whether a tensor like `own` has this gradient, or None if none has any."""
        rows = self._rows_like(own)
        rows = rows[rows[:, 4] >= 0]
        if not len(rows):
            return None
        is_transposed = ~self._is_near(rows[:, 3], own.weighted, own)
        is_in_place = self._is_near(rows[:, 7], gradient.weighted, gradient) | is_transposed
        return bool((self._has_sums(rows[:, 4:], gradient) & is_in_place).any())

    def _rows_like(self, own: Fingerprint) -> Array:
        rows = self._table[self._table[:, 0] == own.entries]
        return rows[self._has_sums(rows, own)]

    def _has_sums(self, rows: Array, own: Fingerprint) -> Array:
        return self._is_near(rows[:, 1], own.norm, own) & self._is_near(rows[:, 2], own.total, own)

    def _is_near(self, column: Array, number: float, own: Fingerprint) -> Array:
        if not math.isfinite(own.norm):
            return ~np.isfinite(column)
        with np.errstate(invalid="ignore"):
            return np.abs(column - number) <= self._rtol * max(abs(number), own.norm)
