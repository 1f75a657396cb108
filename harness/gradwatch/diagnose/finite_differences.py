"""`gradwatch.check`: compare a tape's gradients with central finite differences."""

from collections.abc import Mapping
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.diagnose.places import name_of
from gradwatch.probe.values import to_array

# Step sizes, largest first, and the relative tolerance. One step cannot suit every loss:
# a large one crosses kinks, and a small one drowns in rounding.
_DOUBLE = ((1e-3, 1e-5, 1e-7), 1e-5)
_SINGLE = ((1e-1, 1e-2, 1e-3), 1e-2)
# How far a whole variable is moved to see whether the loss depends on it at all.
_SHAKES = (1e-2, 1.0, 100.0)
_ROUNDING_MARGIN = 4
# A difference says nothing once its rounding error is this share of the slope.
_USELESS_NOISE = 0.25


class VariableCheck(NamedTuple):
    """`status` is ok, frozen, unused, lost, wrong, nan, random or inconclusive."""

    name: str
    status: str
    detail: str = ""


class CheckResult:
    """True if all is well, and readable if not: `assert gradwatch.check(loss, variables)`."""

    def __init__(self, variables: List[VariableCheck], passing: Tuple[str, ...]) -> None:
        self.variables = variables
        self.failures = [variable for variable in variables if variable.status not in passing]

    @property
    def statuses(self) -> Dict[str, str]:
        return {variable.name: variable.status for variable in self.variables}

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = [f"{v.name}: {v.status}{v.detail and ': '}{v.detail}" for v in self.failures]
        return "\n".join(lines) or f"gradients agree for {len(self.variables)} variable(s)"

    def assert_ok(self) -> None:
        if self.failures:
            raise AssertionError(repr(self))


def check(
    loss_fn: Callable[[], Any],
    variables: Any,
    *,
    samples: int = 8,
    rtol: Optional[float] = None,
    allow_unused: bool = False,
) -> CheckResult:
    """Check the gradient of `loss_fn()` for a variable, or a list or a mapping of variables.

    Each is tried at up to `samples` entries and along one random direction, and then restored.
    """
    named = _named(variables)
    if samples < 1:
        raise ValueError(f"samples is {samples}. Ask for at least 1.")
    saved = [to_array(variable).copy() for variable in named.values()]

    def restore() -> None:
        for variable, value in zip(named.values(), saved):
            variable.assign(value)

    def evaluate() -> Any:
        try:
            return to_array(loss_fn())
        finally:
            restore()

    try:
        with tf.GradientTape() as tape:
            loss = tf.convert_to_tensor(loss_fn())
        gradients = tape.gradient(loss, list(named.values()))
        restore()
        repeats = [evaluate() for _ in range(3)]
        checks = [
            VariableCheck(
                name, *_Slopes(variable, evaluate, repeats).judge(gradient, samples, rtol)
            )
            for (name, variable), gradient in zip(named.items(), gradients)
        ]
    finally:
        restore()
    return CheckResult(checks, ("ok", "frozen", "unused") if allow_unused else ("ok", "frozen"))


def _named(variables: Any) -> Dict[str, Any]:
    if isinstance(variables, Mapping):
        named = {str(name): variable for name, variable in variables.items()}
    else:
        named = {}
        is_single = hasattr(variables, "dtype")
        for index, variable in enumerate([variables] if is_single else variables):
            name = name_of(variable, index)
            named[f"{name} ({index})" if name in named else name] = variable
    if not named:
        raise ValueError("There is no variable to check. Build the model first.")
    for name, variable in named.items():
        if not hasattr(variable, "assign"):
            raise TypeError(f"{name} is not a variable, so it cannot be moved. Use tf.Variable.")
    return named


class _Slopes:
    """The loss as a function of one variable."""

    def __init__(self, variable: Any, evaluate: Callable[[], Any], repeats: List[Any]) -> None:
        self._variable, self._evaluate = variable, evaluate
        self._start = to_array(variable).copy()
        self._losses = [_total(loss) for loss in repeats]
        dtypes = (self._start.dtype, repeats[0].dtype)
        epsilon = max(_epsilon(dtype) for dtype in dtypes)
        self._steps, self._rtol = _DOUBLE if epsilon < 1e-10 else _SINGLE
        self._noise = _ROUNDING_MARGIN * epsilon * _total(np.abs(repeats[0]))
        # Its own generator, so that checking disturbs nobody's random numbers.
        self._random = np.random.RandomState(0)

    def judge(self, gradient: Any, samples: int, rtol: Optional[float]) -> Tuple[str, str]:
        if gradient is None and not getattr(self._variable, "trainable", True):
            return "frozen", ""
        if not np.isfinite(self._losses).all():
            return "nan", f"the loss itself is {self._losses[0]}"
        if max(self._losses) - min(self._losses) > self._noise:
            return "random", "the loss differs between calls; turn off dropout or fix its seed"
        if gradient is None:
            if self._moves_the_loss():
                return "lost", "the gradient is None, though the loss depends on the variable"
            return "unused", "the loss does not depend on it"
        if self._start.dtype.kind == "c":
            return "inconclusive", "complex variables are not supported"
        analytic = to_array(gradient).astype(np.float64)
        if not np.isfinite(analytic).all():
            return "nan", "the gradient holds NaN or infinity"
        self._rtol = self._rtol if rtol is None else rtol
        verdicts = [
            (label, *self._compare(analytic, direction))
            for label, direction in self._directions(analytic, samples)
        ]
        for label, status, detail in verdicts:
            if status == "wrong":
                return status, f"{label}, {detail}"
        if not verdicts or any(status == "ok" for _, status, _ in verdicts):
            return "ok", ""
        return "inconclusive", "the differences are too noisy; try float64"

    def _directions(self, analytic: Any, samples: int) -> Iterator[Tuple[str, Any]]:
        """The steepest entries first, since most of an embedding's gradient is zero."""
        steepest = np.argsort(-np.abs(analytic).ravel())[: (samples + 1) // 2]
        candidates = [*steepest, *self._random.permutation(analytic.size)[:samples]]
        for entry in list(dict.fromkeys(candidates))[:samples]:
            direction = np.zeros(analytic.size)
            direction[entry] = 1
            index = [int(i) for i in np.unravel_index(entry, analytic.shape or (1,))]
            yield f"at {index}", direction.reshape(analytic.shape)
        if analytic.size > samples:
            direction = self._random.normal(size=analytic.shape)
            yield "along a random direction", direction / np.linalg.norm(direction)

    def _compare(self, analytic: Any, direction: Any) -> Tuple[str, str]:
        scale = max(1.0, float(np.abs(self._start * direction).max()))
        slope = float((analytic * direction).sum())
        estimates = []
        for step in (scale * step for step in self._steps):
            ahead = (self._loss_at(step * direction) - self._losses[0]) / step
            behind = (self._losses[0] - self._loss_at(-step * direction)) / step
            central = (ahead + behind) / 2
            size, noise = max(abs(slope), abs(central)), self._noise / step
            if size == 0:
                return "ok", ""
            if not np.isfinite(central) or noise > _USELESS_NOISE * size:
                continue
            tolerance = self._rtol * size + noise
            if abs(central - slope) <= tolerance:
                return "ok", ""
            estimates.append((central, tolerance, ahead, behind))
        if not estimates:
            return "inconclusive", ""
        central, tolerance, ahead, behind = estimates[-1]
        # At a kink, any slope between the two sides is a right answer.
        if min(ahead, behind) - tolerance <= slope <= max(ahead, behind) + tolerance:
            return "ok" if len(estimates) == len(self._steps) else "inconclusive", ""
        if len(estimates) > 1 and abs(estimates[-2][0] - central) > abs(central - slope) / 2:
            return "inconclusive", ""
        return "wrong", f"the tape gives {slope:.4g} and finite differences give {central:.4g}"

    def _moves_the_loss(self) -> bool:
        """Far as well as near: a loss through round or argmax is flat close by."""
        shakes = [size * self._random.normal(size=self._start.shape) for size in _SHAKES]
        losses = (self._loss_at(sign * shake) for shake in shakes for sign in (1, -1))
        return any(not abs(loss - self._losses[0]) <= self._noise for loss in losses)

    def _loss_at(self, offset: Any) -> float:
        self._variable.assign(np.asarray(self._start + offset).astype(self._start.dtype))
        return _total(self._evaluate())


def _total(loss: Any) -> float:
    return float(np.real(loss).astype(np.float64).sum())


def _epsilon(dtype: Any) -> float:
    if dtype.name == "bfloat16":
        return 2.0**-7
    return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0
