"""Run a step at many points, so that one which raises, crashes or hangs costs only itself."""

import re
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.inside.sweep.flat_call import FlatCall, Measured
from gradwatch.inside.sweep.modes import Operands, Step, Tensors
from gradwatch.shared.numeric.members import show
from gradwatch.shared.numeric.reference import Ruling
from gradwatch.shared.numeric.tolerances import Array, size_of
from gradwatch.shared.protocol.stable_text import describe_exception

# How TensorFlow says that a gradient, or a kernel that it needs, does not exist.
_NOT_THERE = re.compile(
    r"^NotImplementedError|unimplemented|no gradient defined|gradient registry has no entry"
    r"|gradient (explicitly disabled|not defined)|No (registered '\w+' )?OpKernel"
    r"|not find (valid )?device for|not in (the )?list of allowed values|unsupported op"
    r"|not (yet |currently )?(implemented|support)",
    re.IGNORECASE,
)
_NODE = re.compile(
    r"\{\{function_node [^}]*\}\} |Graph execution error: |Detected at node .*?call last\):? "
)
_MISSING_OP = re.compile(
    r"(?:no entry for: |op type: |No registered '|support Op '|\[Op:)([A-Z][A-Za-z0-9]+)"
)
_LONGEST_DETAIL = 140
_SHOWN_VALUES = 4
_ALL_POINTS = "*"
_IN_EVERY_MODE = ("value", "reverse")


class Failure(NamedTuple):
    outcome: str
    detail: str


class Attempt(NamedTuple):
    """One mode's results at all points. `rows` lists the points that ran; the others hold NaN."""

    measured: Measured
    failures: Dict[int, Failure]
    rows: List[int]


class _WrongShapeError(Exception):
    pass


def described(ruling: Ruling, claim: Array, is_none: bool) -> Failure:
    """Describe a wrong derivative by the entries that are furthest off, in their own order."""
    misses = np.abs(claim - ruling.truth)
    ranks = np.where(np.isfinite(misses), np.round(misses / (size_of(misses) or 1.0), 2), 2.0)
    shown = np.sort(np.argsort(-ranks, kind="mergesort")[:_SHOWN_VALUES])
    observed, expected = (show(np.real_if_close(array[shown])) for array in (claim, ruling.truth))
    outcome = "none" if is_none else ruling.outcome
    return Failure(outcome, f"gives {None if is_none else observed}, expected {expected}")


def with_shapes_checked(step: Step, shapes: Sequence[Tuple[int, ...]]) -> Step:
    """Return a step that raises if a gradient does not have the shape of its argument."""

    def checked(operands: Operands) -> Tuple[Tensors, List[Tensors]]:
        outputs, gradients = step(operands)
        for (gradient,), wanted in zip(gradients, shapes):
            shape = wanted if gradient is None else tuple(gradient.shape.as_list())
            if shape != wanted:
                raise _WrongShapeError(f"has the shape {shape} in place of {wanted}")
        return outputs, gradients

    return checked


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, _WrongShapeError):
        return Failure("wrong", str(error))
    raised = describe_exception(error)
    text = f"{raised.type}: {_NODE.sub('', raised.message)}"
    if not _NOT_THERE.search(text):
        return Failure("raises", text[:_LONGEST_DETAIL])
    op = _MISSING_OP.search(text)
    return Failure("unimplemented", f"{raised.type} for {op[1]}" if op else raised.type)


class Attempts:
    """Runs evaluations, and reports each one's label to the host before it starts.

    If one crashes or hangs, the host starts the call again with that label in `fatal`, and the
    evaluation is then skipped.
    """

    def __init__(
        self, points: Sequence[str], fatal: Dict[str, str], progress: Callable[[str], None]
    ) -> None:
        self._points, self._fatal, self._progress = points, fatal, progress
        hangs = (label.split() for label in fatal if fatal[label] == "timeout")
        self._hung = {(dtype, point) for mode, dtype, point in hangs if mode in _IN_EVERY_MODE}

    def begin(self, label: str) -> Optional[Failure]:
        """Announce an evaluation. Return its failure if it crashed or hung on an earlier try."""
        self._progress(label)
        return self._fatal_before(label)

    def _fatal_before(self, label: str) -> Optional[Failure]:
        return Failure(self._fatal[label], "") if label in self._fatal else None

    def _would_hang(self, call: FlatCall, point: str) -> bool:
        """Whether the eager call hung at this point. Trying again would cost another timeout."""
        return any((dtype, point) in self._hung for dtype in (call.dtype, "float64"))

    def at_points(self, call: FlatCall, mode: str, step: Step, widths: List[int]) -> Attempt:
        """Run `step` at every point. If it fails at the generic one, the others are not tried."""
        label, count = f"{mode} {call.dtype}", len(self._points)
        whole = _blank(call, count, widths)
        # Tracing and compiling a batch takes longer than running its points one by one.
        is_batched = call.is_batched and mode not in ("graph", "xla")
        if is_batched and not self.begin(f"{label} {_ALL_POINTS}"):
            try:
                _fill(whole, slice(None), call.measure(step, call.points))
                return Attempt(whole, {}, list(range(count)))
            except Exception:
                pass
        failures, rows = {}, []
        for row, point in enumerate(self._points):
            failure = self.begin(f"{label} {point}")
            if mode == "reverse":
                failure = failure or self._fatal_before(f"value {call.dtype} {point}")
            if failure is None and not self._would_hang(call, point):
                try:
                    _fill(whole, slice(row, row + 1), call.measure(step, call.points[[row]]))
                    rows.append(row)
                except Exception as error:
                    failure = failure_of(error)
            if failure is not None:
                failures[row] = failure
            if not rows:
                break
        return Attempt(whole, failures, rows)

    def sampler(
        self, call: FlatCall, mode: str, step: Step, widths: List[int]
    ) -> Callable[[Array], Measured]:
        """Return a function for finite differences to sample. A row that fails gives NaN."""

        def sample(rows: Array) -> Measured:
            whole = _blank(call, len(rows), widths)
            label = f"{mode} {call.dtype}"
            if call.is_batched and not self.begin(f"{label} {_ALL_POINTS}"):
                try:
                    _fill(whole, slice(None), call.measure(step, rows))
                    return whole
                except Exception:
                    pass
            for row, distances in enumerate(np.nansum(np.abs(rows[:, None] - call.points), axis=2)):
                point = self._points[distances.argmin()]
                place = f"near-{point}" if distances.min() else point
                is_hung = any(self._would_hang(call, p) for p in (point, self._points[0]))
                if not is_hung and not self.begin(f"{label} {place}"):
                    try:
                        _fill(whole, slice(row, row + 1), call.measure(step, rows[[row]]))
                    except Exception:
                        continue
            return whole

        return sample


def _blank(call: FlatCall, count: int, widths: List[int]) -> Measured:
    kind = np.result_type(call.cotangent, call.direction)
    return Measured(
        np.full((count, len(call.cotangent)), np.nan, kind),
        [np.full((count, width), np.nan, kind) for width in widths],
        [np.zeros(count, bool) for _ in widths],
    )


def _fill(whole: Measured, rows: slice, part: Measured) -> None:
    for into, new in zip(whole.derivatives, part.derivatives):
        if new.shape[1] not in (1, into.shape[1]):
            raise _WrongShapeError(f"gives {new.shape[1]} values in place of {into.shape[1]}")
    whole.values[rows] = part.values
    for into, new in zip([*whole.derivatives, *whole.is_none], [*part.derivatives, *part.is_none]):
        into[rows] = new
