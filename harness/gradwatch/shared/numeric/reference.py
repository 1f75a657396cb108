"""The truth about one function's derivatives at many points, worked out no further than needed.

Most gradients are right, and one central difference along a random direction shows that. Only
where a claim disagrees is the gradient taken entry by entry, with kink detection.
"""

import functools
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.shared.numeric import differences
from gradwatch.shared.numeric.differences import USEFUL_ERROR, Estimate
from gradwatch.shared.numeric.outcomes import TOO_CLOSE
from gradwatch.shared.numeric.status import status_within
from gradwatch.shared.numeric.tolerances import DOUBLE, Array, Precision, fault_allowance, size_of

# The screen is that one quick difference. These are its step, and how far the slopes on its two
# sides may differ, as a share of their size.
_DOUBLE_SCREEN, _NARROW_SCREEN = (2.0**-17, 1e-3), (2.0**-7, 0.1)
# Below this size, the screen's tolerance stops shrinking with the gradient.
_SMALL_GRADIENT = 1e-2
# Rounding in a narrow dtype may excuse any error. One above this share of the gradient is no pass.
_LARGEST_PASSING_ERROR = 0.25


class Ruling(NamedTuple):
    """The judgement of one derivative.

    `outcome` is empty if finite differences cannot decide. For a failure, `truth` is the right
    value.
    """

    outcome: str
    truth: Array = None


NO_TRUTH, RIGHT, UNDECIDED = Ruling(""), Ruling("ok"), Ruling(TOO_CLOSE)


class Reference:
    """Judges claimed derivatives of `function` at each of `points`.

    `function` takes a matrix with a row of inputs for each point, and returns a row of outputs for
    each. Each of `parts` selects the columns of one argument.
    """

    def __init__(
        self,
        function: Callable[[Array], Array],
        points: Array,
        parts: Sequence[slice],
        cotangent: Array,
        direction: Array,
        precision: Precision,
    ) -> None:
        self._function, self._points, self._parts = function, points, parts
        self._cotangent, self._direction, self.precision = cotangent, direction, precision
        self.values = function(points)
        self._magnitudes = _largest(np.hstack([points, self.values]))[:, None]
        self._screened: Dict[int, Tuple[Array, Array, Array]] = {}
        # Every mode and dtype asks for the same differences.
        self._gradient = functools.lru_cache(maxsize=None)(self._find_gradient)
        self._along_direction = functools.lru_cache(maxsize=None)(self._find_along_direction)

    def screen(self, part: int, claims: Array) -> None:
        """Test the gradients by one argument with a single difference at each point.

        Those that pass are kept. A later claim that equals them needs no further differences.
        """
        step, largest_gap = _DOUBLE_SCREEN if self.precision == DOUBLE else _NARROW_SCREEN
        along = self._direction[self._parts[part]]
        shift = np.zeros_like(self._points[0])
        shift[self._parts[part]] = step * along
        shifted = np.vstack([self._points + shift, self._points - shift])
        above, below = np.split(self._function(shifted), 2)
        slopes = (above - below) / (2 * step)
        gaps = np.abs(above + below - 2 * self.values).dot(np.abs(self._cotangent)) / step
        misses = np.real(slopes.dot(self._cotangent.conj()) - claims.dot(along.conj()))
        sizes = np.abs(claims).dot(np.abs(along))
        is_right = np.abs(misses) <= 10 * self.precision.rtol * np.maximum(sizes, _SMALL_GRADIENT)
        is_right &= np.isfinite(sizes) & (gaps <= largest_gap * np.maximum(sizes, 1.0))
        self._screened[part] = is_right, claims, slopes

    def is_smooth(self, row: int, part: int) -> bool:
        """Whether a derivative exists here. This is all that can be asked of one that raised."""
        return bool(self._screened[part][0][row]) or self._along_direction(row, part) is not None

    def has_same_values(self, values: Array, precision: Precision) -> Array:
        """For each point, whether another mode or dtype computed the same outputs.

        It is false where the outputs are beyond the dtype's range, and everywhere if they differ at
        the first point, since that is then another function.
        """
        allowed = fault_allowance(self.values, precision, self._magnitudes)
        is_in_range = _largest(self.values) < precision.largest
        is_same = (np.abs(values - self.values) <= allowed).all(axis=1)
        return is_same & is_same[0] & is_in_range

    def judge_gradients(
        self, part: int, claims: Array, rows: Sequence[int], precision: Precision
    ) -> List[Ruling]:
        quick = self._by_screen(part, claims, precision, is_forward=False)
        return [
            quick[row] or self._rule(row, claims, self._gradient(row, part), precision)
            for row in rows
        ]

    def judge_slopes(
        self, part: int, claims: Array, rows: Sequence[int], precision: Precision
    ) -> List[Ruling]:
        """Judge forward mode: each claim is the slope of all outputs along one direction."""
        quick = self._by_screen(part, claims, precision, is_forward=True)
        return [
            quick[row] or self._rule(row, claims, self._slope(row, part), precision) for row in rows
        ]

    def _by_screen(
        self, part: int, claims: Array, precision: Precision, is_forward: bool
    ) -> List[Optional[Ruling]]:
        """Return a ruling for each point at which the claim matches what the screen confirmed."""
        is_trusted, gradients, slopes = self._screened[part]
        truth = slopes if is_forward else gradients
        allowed = fault_allowance(truth, precision, self._magnitudes)
        matches = is_trusted & (np.abs(claims - truth) <= allowed).all(axis=1)
        return [
            (RIGHT if is_near else UNDECIDED) if is_match else None
            for is_match, is_near in zip(matches, _is_near(claims, truth))
        ]

    def _rule(
        self, row: int, claims: Array, truth: Optional[Estimate], precision: Precision
    ) -> Ruling:
        if truth is None or size_of(truth.value) > precision.largest:
            return NO_TRUTH
        allowed = fault_allowance(truth.value, precision, self._magnitudes[row]) + truth.error
        if not truth.admits(claims[row], allowed):
            rounded = np.where(np.abs(truth.value) <= truth.error, 0, truth.value)
            return Ruling(status_within(claims[row], truth.value, allowed), rounded)
        size = max(size_of(truth.value), _SMALL_GRADIENT)
        if size_of(truth.error) > USEFUL_ERROR * size:
            return NO_TRUTH
        return RIGHT if _is_near(claims[row], truth.value) else UNDECIDED

    def _find_gradient(self, row: int, part: int) -> Optional[Estimate]:
        function, point = self._restricted(row, part)
        return differences.true_gradient(function, point, self._cotangent, self.precision)

    def _slope(self, row: int, part: int) -> Optional[Estimate]:
        # Forward mode multiplies the other arguments' slopes by zero, so they must exist too.
        is_smooth = all(self._has_truth(row, other) for other in range(len(self._parts)))
        return self._along_direction(row, part) if is_smooth else None

    def _has_truth(self, row: int, part: int) -> bool:
        return bool(self._screened[part][0][row]) or self._gradient(row, part) is not None

    def _find_along_direction(self, row: int, part: int) -> Optional[Estimate]:
        along = [self._direction[self._parts[part]]]
        found = differences.derivatives(*self._restricted(row, part), along, self.precision)
        return found[0] if found else None

    def _restricted(self, row: int, part: int) -> Tuple[differences.Function, Array]:
        def function(values: List[Array]) -> Array:
            points = np.tile(self._points[row], (len(values), 1))
            points[:, self._parts[part]] = values
            return self._function(points)

        return function, self._points[row, self._parts[part]]


def _largest(rows: Array) -> Array:
    return np.abs(rows).max(axis=-1, initial=0)


def _is_near(claims: Array, truth: Array) -> Array:
    size = np.maximum(_largest(truth), _SMALL_GRADIENT)
    return _largest(claims - truth) <= _LARGEST_PASSING_ERROR * size
