"""Derivatives by finite differences, each with an error bar that says how far to trust it.

A function is sampled along a line through a point, at a step, its half and its quarter. Central
differences at these three are extrapolated to a step of zero (Richardson). So is the gap between
the slopes on the two sides, which vanishes where the function is smooth and stays at a kink.

Complex values follow TensorFlow: for a cotangent `w`, the gradient `g` is the array for which
`dot(g, d) == dot(w, derivative along d)` in every direction `d`.
"""

import itertools
from typing import Any, Callable, Iterable, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.shared.numeric.tolerances import DOUBLE, Array, Precision, size_of

# A function takes many points at once, so that it can run them as a batch.
Function = Callable[[List[Array]], Sequence[Array]]

# A line is sampled at these multiples of the step, and at the point itself.
OFFSETS = (1.0, -1.0, 0.5, -0.5, 0.25, -0.25)
# No one step suits every function: a large one crosses kinks, and a small one drowns in rounding.
# The step that most often works is tried first.
_DOUBLE_STEPS = (2.0**-12, 2.0**-7, 2.0**-17, 2.0**-22)
_NARROW_STEPS = (2.0**-5, 2.0**-3, 2.0**-7, 2.0**-10)
# Extrapolation multiplies each sample's rounding error by about this, divided by the step.
_ROUNDING_GAIN = 8
_SAFETY = 2
# Halving the step shrinks a smooth function's errors to this share at most.
_CONVERGING = 0.6
# An error bar wider than this share of the derivative confirms nothing.
USEFUL_ERROR = 0.05
# This many directions move all entries at once, to catch a kink that no single entry shows.
_MIXED_DIRECTIONS = 3


class Estimate(NamedTuple):
    """A derivative with its error bar.

    Where the function has a kink, `error` spans the slopes of both sides. Outside the function's
    domain it is NaN.
    """

    value: Array
    error: Array
    is_smooth: bool

    def admits(self, claim: Array, slack: Array = 0.0) -> bool:
        return bool((np.abs(claim - self.value) <= self.error + slack).all())


def steps_for(precision: Precision) -> Tuple[float, ...]:
    return _DOUBLE_STEPS if precision == DOUBLE else _NARROW_STEPS


def dot(one: Array, other: Array) -> float:
    return float(np.real(np.vdot(one, other)))


def random_like(array: Array, random: Any) -> Array:
    """Draw a cotangent or a direction. No entry is small, since that would hide an error there."""

    def draw() -> Array:
        shape = np.shape(array)
        return random.uniform(0.5, 1.5, shape) * (2 * random.randint(0, 2, shape) - 1)

    return np.asarray(draw() + 1j * draw() if np.iscomplexobj(array) else draw())


def line(point: Array, direction: Array, step: float) -> List[Array]:
    return [point + offset * step * direction for offset in OFFSETS]


def estimate(
    centre: Array, samples: Sequence[Array], step: float, epsilon: float, magnitude: Array = 0.0
) -> Estimate:
    """Estimate the derivative from the function's values at the points of a `line`.

    `magnitude` is the size of any larger terms that went into those values, which bounds their
    rounding error.
    """
    with np.errstate(all="ignore"):
        if any(np.shape(sample) != np.shape(centre) for sample in samples):
            return Estimate(centre * np.nan, np.abs(centre) * np.nan, False)
        return _extrapolate(centre, np.array(samples), step, epsilon, magnitude)


def _extrapolate(
    centre: Array, values: Array, step: float, epsilon: float, magnitude: Array
) -> Estimate:
    widths = step * np.reshape(OFFSETS[::2], (3,) + (1,) * np.ndim(centre))
    central = (values[::2] - values[1::2]) / (2 * widths)
    gaps = ((values[::2] - centre) + (values[1::2] - centre)) / widths
    coarse, fine = (4 * central[1:] - central[:-1]) / 3
    coarse_jump, jump = np.abs(2 * gaps[1:] - gaps[:-1])
    coarse_change, change = np.abs(central[1:] - central[:-1])
    # An output that never moves may hold a small term that was rounded away beside one of size 1.
    floor = np.where((values == centre).all(axis=0), 1.0, np.abs(fine))
    noise = _ROUNDING_GAIN * epsilon * (np.abs(values).max(axis=0) + floor + magnitude) / step
    negligible = 4 * noise + epsilon**0.5 * size_of(fine)
    is_smooth = (change <= _CONVERGING * coarse_change + negligible) & (
        jump <= _CONVERGING * coarse_jump + negligible
    )
    # If the differences do not converge, the error includes how far the slopes are apart.
    spread = np.where(is_smooth, 0.0, change + np.abs(gaps[2]))
    error = _SAFETY * (np.abs(fine - coarse) + jump + spread) + noise
    return Estimate(fine, error, bool((is_smooth & np.isfinite(error)).all()))


def agreed(estimates: Iterable[Estimate]) -> Optional[Estimate]:
    """Return the estimate with the smallest error, if two or more agree and none contradicts.

    One step size alone can be fooled: a function that rounds its input looks flat at a small step.
    """
    usable = [each for each in estimates if np.isfinite(each.error).all()]
    pairs = itertools.combinations(usable, 2)
    if len(usable) < 2 or not all(one.admits(other.value, other.error) for one, other in pairs):
        return None
    return min(usable, key=lambda each: float(np.sum(each.error)))


def verdict(
    claim: float, estimates: Iterable[Estimate], rtol: float, scale: float
) -> Optional[str]:
    """Return `ok` or `wrong` for one claimed slope, or None if the estimates cannot decide.

    `scale` is the size of the gradient that the slope is part of. `estimates` is read only as far
    as needed.
    """
    seen = []
    for each in estimates:
        size = max(abs(claim), abs(float(each.value)))
        is_useful = each.error <= max(USEFUL_ERROR, rtol) * max(size, scale)
        if is_useful and each.error <= rtol * size and each.admits(claim, rtol * size):
            return "ok"
        seen.append((each, each.admits(claim, rtol * size), is_useful))
    best = agreed(each for each, _, _ in seen)
    if best is not None and not best.admits(claim, rtol * abs(claim) + best.error):
        return "wrong"
    return "ok" if any(admits and is_useful for _, admits, is_useful in seen) else None


def derivatives(
    function: Function, point: Array, directions: Sequence[Array], precision: Precision
) -> Optional[List[Estimate]]:
    """Estimate the derivative along each direction.

    The result is None unless, in every direction, two step sizes agree that the function is smooth.
    """
    steps = steps_for(precision)
    (centre,) = function([point])
    if not np.isfinite(centre).all():
        return None
    magnitude = max(size_of(centre), size_of(point))
    count = len(OFFSETS)
    # Two step sizes are usually enough, so they are sampled in one batch. The first direction is
    # sampled before the rest, because it alone finds most kinks.
    sampled: List[Array] = []
    found = []
    for index, direction in enumerate(directions):
        if index < 2:
            ahead = directions[index : None if index else 1]
            sampled = [*function([x for d in ahead for s in steps[:2] for x in line(point, d, s)])]
        smooth: List[Estimate] = []
        for tried, step in enumerate(steps, start=1):
            if tried > 2:
                sampled[:0] = function(line(point, direction, step))
            each = estimate(centre, sampled[:count], step, precision.epsilon, magnitude)
            del sampled[:count]
            if each.is_smooth:
                smooth.append(each)
            # Rounding hides a kink at the smallest steps, so one of the first two must look smooth.
            if len(smooth) == 2 or (tried == 2 and not smooth):
                break
        best = agreed(smooth)
        if best is None:
            return None
        found.append(best)
    return found


def true_gradient(
    function: Function, point: Array, cotangent: Array, precision: Precision
) -> Optional[Estimate]:
    """Estimate the whole gradient entry by entry, or return None if the function is not smooth."""
    units = (1, 1j) if np.iscomplexobj(point) else (1,)
    axes: List[Array] = [
        unit * axis.reshape(point.shape) for unit in units for axis in np.eye(point.size)
    ]
    random = np.random.RandomState(1)
    mixed = [random_like(point, random) for _ in range(_MIXED_DIRECTIONS)]
    # The mixed directions come first, because they find a kink soonest.
    found = derivatives(function, point, [*mixed, *axes], precision)
    if found is None:
        return None
    slopes = [dot(cotangent, each.value) for each in found]
    errors = [dot(np.abs(cotangent), each.error) for each in found]
    gradient = sum(slope * axis for slope, axis in zip(slopes[len(mixed) :], axes))
    error = sum(error * np.abs(axis) for error, axis in zip(errors[len(mixed) :], axes))
    for direction, slope, own_error in zip(mixed, slopes, errors):
        if abs(dot(gradient, direction) - slope) > own_error + dot(error, np.abs(direction)):
            return None
    return Estimate(np.asarray(gradient), np.asarray(error), True)
