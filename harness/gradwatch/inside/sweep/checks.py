"""Answer a `CheckCall`: an outcome for each mode, dtype, point and argument."""

import contextlib
import functools
import itertools
import linecache
import sys
import types
import warnings
from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Tuple

import numpy as np

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.fresh_memory import has_mark, marked_allocations
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.sweep.attempts import (
    Attempt,
    Attempts,
    Failure,
    described,
    with_shapes_checked,
)
from gradwatch.inside.sweep.extremes import Extremes
from gradwatch.inside.sweep.flat_call import FlatCall
from gradwatch.inside.sweep.truth import Truth
from gradwatch.shared.numeric.outcomes import TOO_CLOSE
from gradwatch.shared.numeric.reference import Ruling
from gradwatch.shared.numeric.sweep_grid import EXTREME, PLAIN, UNSET_MEMORY
from gradwatch.shared.numeric.tolerances import Array, size_of
from gradwatch.shared.protocol.messages import CallChecks, CheckCall
from gradwatch.shared.protocol.stable_text import describe_exception

_FATAL = ("crash", "timeout")
_NO_FAILURE = ("", "ok", "unsupported", TOO_CLOSE)
_WIDEST_FIRST = {False: ("float64", "float32"), True: ("complex128",)}
# These three bound the failures that `_is_rounding` puts down to a narrow dtype.
_LARGE = 16
_LOST_DIGITS = 2**8
_DRIFT_GAIN = 16


def check_call(task: CheckCall, progress: Callable[[str], None]) -> CallChecks:
    sys.path += [path for path in task.paths if path not in sys.path]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        # A kernel that has nothing to compute, as for an empty batch, may leave its output unset.
        with marked_allocations() if task.variation == PLAIN else contextlib.ExitStack():
            checker = _Checker(task, progress)
            result = checker.check()
            if checker.may_have_hidden_a_fault():
                return _Checker(task._replace(may_batch=False), progress).check()
            return result


class _Checker:
    def __init__(self, task: CheckCall, progress: Callable[[str], None]) -> None:
        self._task, self._attempts = task, Attempts(task.points, task.fatal, progress)
        self._refusals: Dict[str, Failure] = {}
        self._call_in = functools.lru_cache(maxsize=None)(self._make_call)
        self._truth = functools.lru_cache(maxsize=None)(self._make_truth)
        self._outcomes: Dict[str, List[List[str]]] = {}
        self._details: Dict[str, str] = {}
        self._extremes = functools.lru_cache(maxsize=None)(lambda c: Extremes(c, self._attempts))
        # By mode, point and argument: what the widest dtype wrongly gave, and the truth.
        self._wide_faults: Dict[Tuple[str, bool, int, int], Tuple[Array, Array]] = {}

    def check(self) -> CallChecks:
        calls = [s for s in (self._call_in(dtype) for _, dtype in self._task.cells) if s]
        arguments = calls[0].arguments if calls else [i.name for i in self._task.inputs]
        exercised: Set[str] = set()
        for mode, dtype in self._task.cells:
            self._outcomes[f"{mode} {dtype}"] = [[""] * len(arguments) for _ in self._task.points]
            with contextlib.closing(Patches()) as patches:
                # Forward mode looks a gradient up only once for each process.
                if mode != "forward":
                    tf_private.report_gradient_lookups(patches, exercised.add)
                self._check_cell(mode, dtype, arguments)
        is_refused = not calls and all(f.outcome not in _FATAL for f in self._refusals.values())
        refusal = next(iter(self._refusals.values())).detail if is_refused else None
        return CallChecks(arguments, self._outcomes, self._details, sorted(exercised), refusal)

    def may_have_hidden_a_fault(self) -> bool:
        """Whether a batch of points passed on a tape where one of them fails alone in a graph.

        A gradient can be right for a matrix, and wrong for the vector that the entry has.
        """
        for dtype in {dtype for _, dtype in self._task.cells}:
            call = self._call_in(dtype)
            grids = (self._outcomes.get(f"{mode} {dtype}", []) for mode in ("reverse", "graph"))
            pairs = zip(*map(itertools.chain.from_iterable, grids))
            if (
                call
                and call.is_batched
                and any(a == "ok" and b not in _NO_FAILURE for a, b in pairs)
            ):
                return True
        return False

    def _make_call(self, dtype: str) -> Optional[FlatCall]:
        died = self._attempts.begin(f"value {dtype} {self._task.points[0]}")
        if died:
            # A generated call may be invalid, so a forward pass that dies is no finding there.
            is_generated = bool(self._task.variation)
            self._refusals[dtype] = Failure("unsupported", died.outcome) if is_generated else died
            return None
        try:
            return FlatCall(_load(self._task.source), self._task, dtype)
        except Exception as error:
            raised = describe_exception(error)
            self._refusals[dtype] = Failure("unsupported", f"{raised.type}: {raised.message}")
            return None

    def _make_truth(self, is_complex: bool) -> Optional[Truth]:
        for call in filter(None, map(self._call_in, _WIDEST_FIRST[is_complex])):
            may_batch = self._task.may_batch and not self._task.fatal
            call.is_batched = may_batch and call.can_batch()
            return Truth(call, self._attempts)
        return None

    def _check_cell(self, mode: str, dtype: str, arguments: List[str]) -> None:
        call, grid = self._call_in(dtype), self._outcomes[f"{mode} {dtype}"]
        if call is None:
            outcome = self._refusals[dtype].outcome
            if outcome == "unsupported":
                grid[:] = [[outcome] * len(arguments) for _ in grid]
            elif mode == "reverse":
                grid[0] = [outcome] * len(arguments)
            return
        if self._task.variation == EXTREME:
            wide = self._call_in("float64")
            if wide and wide.layout == call.layout:
                for row, part, result in self._extremes(wide).check(call):
                    self._note(mode, call, row, part, result)
            return
        truth = self._truth(dtype.startswith("complex"))
        if truth and truth.call.layout == call.layout and call.arguments == arguments:
            call.is_batched = truth.call.is_batched
            self._check_arguments(mode, call, truth, range(len(arguments)))

    def _check_arguments(
        self, mode: str, call: FlatCall, truth: Truth, chosen: Sequence[int]
    ) -> None:
        attempt = self._attempt(mode, call, chosen)
        failure = attempt.failures.get(0) if attempt else None
        is_first_try = len(chosen) == len(call.parts)
        has_raised = failure is not None and failure.outcome not in _FATAL
        is_in_doubt = has_raised or (failure is not None and bool(self._task.variation))
        if attempt is None or (is_in_doubt and is_first_try and self._is_refused(mode, call)):
            grid = self._outcomes[f"{mode} {call.dtype}"]
            grid[:] = [["unsupported"] * len(chosen) for _ in grid]
        elif has_raised and len(chosen) > 1:
            for index in chosen:
                self._check_arguments(mode, call, truth, [index])
        else:
            self._judge(mode, call, truth, chosen, attempt)

    def _attempt(self, mode: str, call: FlatCall, chosen: Sequence[int]) -> Optional[Attempt]:
        step = call.modes.step(mode, chosen)
        if step and self._task.variation:
            step = with_shapes_checked(step, [call.shape_of(index) for index in chosen])
        sizes = [call.parts[index].stop - call.parts[index].start for index in chosen]
        widths = [len(call.cotangent)] * len(chosen) if mode == "forward" else sizes
        label = f"{mode}-value" if self._task.variation and not chosen else mode
        return self._attempts.at_points(call, label, step, widths) if step else None

    def _is_refused(self, mode: str, call: FlatCall) -> bool:
        """Whether the forward pass alone fails in this mode."""
        attempt = self._attempt(mode, call, ()) if mode in ("graph", "xla") else None
        return attempt is not None and 0 in attempt.failures

    def _judge(
        self, mode: str, call: FlatCall, truth: Truth, chosen: Sequence[int], attempt: Attempt
    ) -> None:
        reference, allowed = truth.first, list(range(len(call.points)))
        if mode == "second":
            reference, allowed = truth.second(chosen)
        precision = max(call.precision, reference.precision)
        is_same = truth.first.has_same_values(attempt.measured.values, precision)
        rows = [row for row in attempt.rows if is_same[row] and row in allowed]
        judge = reference.judge_slopes if mode == "forward" else reference.judge_gradients
        for position, part in enumerate(chosen):
            claims = attempt.measured.derivatives[position]
            for row, ruling in zip(rows, judge(part, claims, rows, precision)):
                outcome, detail = ruling.outcome, ""
                place = mode, call.dtype.startswith("complex"), row, part
                if outcome == "ok" and place in self._wide_faults:
                    # A narrow dtype's tolerance can hide the fault that the widest one shows.
                    wrong, right = (size_of(claims[row] - x) for x in self._wide_faults[place])
                    outcome = TOO_CLOSE if wrong <= 2 * right else outcome
                if ruling.truth is not None:
                    if call is truth.call and np.isfinite(claims[row]).all():
                        self._wide_faults[place] = claims[row], ruling.truth
                    is_none = attempt.measured.is_none[position][row]
                    outcome, detail = described(ruling, claims[row], is_none)
                    if self._task.variation and has_mark(claims[row], call.dtype):
                        detail = UNSET_MEMORY
                    is_narrow_only = self._is_right_when_wide(mode, call, truth, row, part)
                    drift = size_of(attempt.measured.values[row] - truth.first.values[row])
                    is_noise = _is_rounding(call, row, claims[row], ruling, drift)
                    if is_narrow_only and not is_none and is_noise:
                        outcome = ""
                self._note(mode, call, row, part, Failure(outcome, detail))
            for row, failure in attempt.failures.items():
                is_smooth = row in allowed and reference.is_smooth(row, part)
                if failure.outcome in _FATAL or is_smooth:
                    self._note(mode, call, row, part, failure)

    def _is_right_when_wide(
        self, mode: str, call: FlatCall, truth: Truth, row: int, part: int
    ) -> bool:
        wide = self._outcomes.get(f"{mode} {truth.call.dtype}")
        is_shared = wide is not None and wide[row][part] not in _NO_FAILURE
        return call is not truth.call and not is_shared

    def _note(self, mode: str, call: FlatCall, row: int, part: int, result: Failure) -> None:
        cell = f"{mode} {call.dtype}"
        self._outcomes[cell][row][part] = result.outcome
        if result.outcome and result.detail:
            key = f"{cell} {self._task.points[row]} {call.arguments[part]}"
            self._details[key] = result.detail


def _is_rounding(call: FlatCall, row: int, claim: Array, ruling: Ruling, drift: float) -> bool:
    """Whether a narrow dtype's cancellation or overflow may explain a failure.

    `drift` is the error of the function's own value, which shows how many digits it has lost.
    """
    if size_of(call.points[row]) > _LARGE:
        return True
    if not np.isfinite(claim).all():
        return call.dtype == "float16"
    lost = _LOST_DIGITS * call.precision.epsilon * max(size_of(ruling.truth), 1.0)
    return bool(claim.any() and (np.abs(claim - ruling.truth) <= lost + _DRIFT_GAIN * drift).all())


def _load(source: str) -> Any:
    name = f"<entry {hash(source)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    module = types.ModuleType("gradwatch_entry")
    exec(compile(source, name, "exec", dont_inherit=True), vars(module))
    return module.build
