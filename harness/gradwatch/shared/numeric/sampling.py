"""Judge a gradient at a sample of its entries, since checking them all would take too long."""

from typing import Callable, Iterator, List, Optional, Tuple

import numpy as np

from gradwatch.shared.numeric import differences
from gradwatch.shared.numeric.differences import Estimate, dot, random_like
from gradwatch.shared.numeric.tolerances import Array, Precision, size_of

# How far a whole variable is moved to see whether the function depends on it at all.
_SHAKES = (1e-2, 1.0, 100.0)
_ROUNDING_MARGIN = 4


class Slopes:
    """The slopes of `function` near `point`, with its outputs weighted by `cotangent`."""

    def __init__(
        self,
        function: Callable[[Array], Array],
        point: Array,
        centre: Array,
        cotangent: Array,
        precision: Precision,
    ) -> None:
        self._function, self._point, self._centre = function, point, centre
        self._cotangent, self._precision = cotangent, precision
        # A generator of its own leaves the user's random numbers undisturbed.
        self._random = np.random.RandomState(0)

    def judge(self, gradient: Array, samples: int, rtol: Optional[float]) -> Tuple[str, str]:
        """Return `ok`, `wrong`, `flat` (all is zero) or `inconclusive`, and the reason."""
        rtol = 10 * self._precision.rtol if rtol is None else rtol
        agreeing = undecided = 0
        for label, direction in self._directions(gradient, samples):
            claim = dot(gradient, direction)
            seen: List[Estimate] = []
            estimates = self._estimates(direction, seen, is_zero=not claim)
            verdict = differences.verdict(claim, estimates, rtol, size_of(gradient))
            if verdict == "wrong":
                return verdict, f"{label}, {self._both(claim, seen)}"
            # Where the function is flat, a broken gradient of zero would agree too, so that
            # direction is not counted.
            is_flat = all(each.admits(0.0) for each in seen) and any(e.is_smooth for e in seen)
            if claim or not is_flat:
                agreeing, undecided = agreeing + bool(verdict), undecided + (not verdict)
        if agreeing > undecided or not gradient.size:
            return "ok", ""
        if not undecided:
            return "flat", "the gradient and the differences are all zero; try another point"
        share = f"{undecided} of {agreeing + undecided} directions"
        reason = f"in {share}, the loss is not smooth or rounding hides its slope"
        return (
            "inconclusive",
            f"{reason}; try float64",
        )

    def is_moved(self) -> bool:
        """Whether the function depends on the point at all.

        Large moves are tried too, because a function through `round` or `argmax` is flat close by.
        """
        shakes = [size * random_like(self._point, self._random) for size in _SHAKES]
        values = (self._function(self._point + way * shake) for shake in shakes for way in (1, -1))
        return not all(is_same(value, self._centre, self._precision) for value in values)

    def _directions(self, gradient: Array, samples: int) -> Iterator[Tuple[str, Array]]:
        """Yield labelled directions, the steepest first, since most entries may be zero."""
        steepest = np.argsort(-np.abs(gradient).ravel())[: (samples + 1) // 2]
        candidates = [*steepest, *self._random.permutation(gradient.size)[:samples]]
        parts: List[Tuple[complex, str]] = [(1, "")]
        if np.iscomplexobj(self._point):
            parts.append((1j, ", imaginary part"))
        for entry in list(dict.fromkeys(candidates))[:samples]:
            index = [int(i) for i in np.unravel_index(entry, gradient.shape or (1,))]
            for unit, part in parts:
                direction = np.zeros(gradient.size, self._point.dtype)
                direction[entry] = unit
                yield f"at {index}{part}", direction.reshape(gradient.shape)
        if gradient.size > samples:
            direction = random_like(self._point, self._random)
            yield "along a random direction", direction / np.linalg.norm(direction)

    def _estimates(
        self, direction: Array, seen: List[Estimate], is_zero: bool
    ) -> Iterator[Estimate]:
        scale = max(1.0, size_of(self._point * direction))
        magnitude = dot(np.abs(self._cotangent), np.abs(self._centre))
        for step in (scale * step for step in differences.steps_for(self._precision)):
            changes = [self._change(x) for x in differences.line(self._point, direction, step)]
            epsilon = self._precision.epsilon
            seen.append(differences.estimate(np.float64(0), changes, step, epsilon, magnitude))
            yield seen[-1]
            if is_zero and not any(changes):
                return

    def _change(self, point: Array) -> float:
        value = self._function(point)
        is_alike = value.shape == self._centre.shape
        return dot(self._cotangent, value - self._centre) if is_alike else float("nan")

    def _both(self, claim: float, seen: List[Estimate]) -> str:
        best = differences.agreed(seen)
        assert best is not None
        is_one_number = self._cotangent.size == 1 and not np.iscomplexobj(self._cotangent)
        weight = self._cotangent.item() if is_one_number else 1.0
        slopes = (
            f"{claim / weight + 0:.4g} and finite differences give {best.value / weight + 0:.4g}"
        )
        return f"the tape gives {slopes}" + (
            "" if is_one_number else " (outputs weighted at random)"
        )


def is_same(value: Array, other: Array, precision: Precision) -> bool:
    noise = _ROUNDING_MARGIN * precision.epsilon * size_of(other)
    return bool(value.shape == other.shape and (np.abs(value - other) <= noise).all())
