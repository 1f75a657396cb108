"""Check calls on one environment with several probes, and confirm what is new in fresh ones."""

import contextlib
import itertools
import queue
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec
from msgspec.structs import replace

from gradwatch.host.catalog.apis.call import Call
from gradwatch.host.catalog.apis.points import GENERIC
from gradwatch.host.catalog.apis.signature import is_own
from gradwatch.host.errors import HarnessError
from gradwatch.host.packages import MODULES
from gradwatch.host.results.sweep.records import CallResult, Check, call_result
from gradwatch.host.runner.machine_faults import machine_fault
from gradwatch.host.runner.options import default_jobs
from gradwatch.host.runner.prober import Prober, limits_for, modules_for
from gradwatch.host.runner.target import Target
from gradwatch.shared.numeric.sweep_grid import MODES
from gradwatch.shared.protocol.messages import (
    Batch,
    CallChecks,
    CheckCall,
    Input,
    Inventory,
    ListApis,
    Reply,
)

# Calls that share a process share its traces, and its memory grows with each.
_CALLS_PER_FORK = 100
_CALLS_PER_INTERPRETER = 150
# Up to this many calls, starting another worker takes longer than it saves.
_TOO_FEW_TO_SPLIT = 10
# A variation has a few checks, where a listed call has hundreds.
_VARIATIONS_PER_PROCESS = 500
_INVENTORY_SECONDS = 300
_LONGEST_REFUSAL = 100
_ABSENT = re.compile(r"AttributeError: module |ModuleNotFoundError: No module named 'tensorflow_p")


class Checked(msgspec.Struct, frozen=True):
    """One call's result. `is_confirmed` says that a fresh interpreter gave the same failures."""

    result: CallResult
    gradient_functions: list[str]
    is_confirmed: bool = False

    @property
    def is_absent(self) -> bool:
        """Whether the release lacks the API or its library."""
        return bool(_ABSENT.match(self.result.refusal or ""))


class Sweeper:
    def __init__(self, target: Target, paths: Sequence[str]) -> None:
        self._target, self._paths = target, list(paths)
        self._jobs = target.options.jobs or default_jobs()
        self._probers = [Prober(target) for _ in range(self._jobs)]
        self._idle: queue.LifoQueue[Prober] = queue.LifoQueue()
        for prober in self._probers:
            self._idle.put(prober)
        self._threads = ThreadPoolExecutor(self._jobs)
        #: The seconds spent on each API. Calls that shared a process split its time evenly.
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for prober in self._probers:
            prober.close()

    def inventory(self, namespaces: Sequence[str]) -> Inventory:
        target, key = self._target, f"inventory {' '.join(namespaces)}"
        found = target.cache.get(key, Inventory) if target.cache else None
        if found is None:
            modules = _modules(target, any(name.startswith("tfp.") for name in namespaces))
            limits = limits_for(target, _INVENTORY_SECONDS)
            with self._prober() as prober:
                (reply,) = prober.run(Batch([ListApis(list(namespaces))], limits, modules))
            if reply.result is None:
                name = target.environment.name
                raise HarnessError(f"Listing the APIs of {name} failed: {reply.ended}. Try again.")
            found = reply.result
            if target.cache:
                target.cache.put(key, found)
        return found

    def check(
        self,
        calls: Sequence[Call],
        modes: Sequence[str],
        baselines: Sequence[CallResult],
        on_done: Callable[[Call], None],
    ) -> list[Checked]:
        checked = {i: c for i, call in enumerate(calls) if (c := self._cached(call, modes))}
        for index in checked:
            on_done(calls[index])
        tasks = {
            index: self._task(call, call.cells_in(modes))
            for index, call in enumerate(calls)
            if index not in checked
        }
        for index, checks in self._run(calls, tasks, fork=self._target.forks):
            checked[index] = Checked(_result(tasks[index], checks), checks.gradient_functions)
            self._remember(calls[index], modes, checked[index])
            on_done(calls[index])
        doubts = {
            index: self._retrial(calls[index], modes, each.result, baselines[index])
            for index, each in checked.items()
            if not each.result.has_failures_of(baselines[index]) and not each.is_confirmed
        }
        doubts = {index: task for index, task in doubts.items() if task.cells}
        for index, checks in self._run(calls, doubts, fork=False):
            fresh = _by_check(doubts[index], checks)
            result = checked[index].result.overruled(*fresh, baselines[index])
            checked[index] = Checked(result, checked[index].gradient_functions, is_confirmed=True)
            self._remember(calls[index], modes, checked[index])
        return [checked[index] for index in range(len(calls))]

    def _task(
        self, call: Call, cells: list[tuple[str, str]], only: set[str] | None = None
    ) -> CheckCall:
        """With `only`, the task is a retrial at those points, in which nothing is shared."""
        import numpy as np

        points = call.values()
        points = {name: values for name, values in points.items() if only is None or name in only}
        columns = map(np.stack, zip(*points.values(), strict=True))
        inputs = list(map(Input, call.signature.domains, columns))
        paths = self._paths if is_own(call.api) else []
        # A team's op may branch on its whole input, which a batch of points would hide.
        may_share = only is None and not is_own(call.api)
        how = paths, may_share and not call.variation, call.variation, may_share
        return CheckCall(source_of(call), inputs, list(points), cells, {}, *how)

    def _retrial(
        self, call: Call, modes: Sequence[str], result: CallResult, baseline: CallResult
    ) -> CheckCall:
        """Return a task that repeats, one point at a time, what fails now or in the baseline."""
        if call.variation:
            all_cells = call.cells_in(modes) if result.refusal is None else []
            return self._task(call, all_cells, {*call.values()})
        suspects = [check for each in (result, baseline) for check, _ in each.failed()]
        cells = {(check.mode, check.dtype) for check in suspects if result.refusal is None}
        # A narrow dtype is judged against float64, so that is run too.
        cells |= {(mode, "float64") for mode, dtype in cells if not dtype.startswith("complex")}
        ordered = [(m, dtype) for dtype in call.dtypes for m in MODES if (m, dtype) in cells]
        return self._task(call, ordered, {GENERIC, *(check.point for check in suspects)})

    def _run(
        self, calls: Sequence[Call], tasks: Mapping[int, CheckCall], *, fork: bool
    ) -> Iterator[tuple[int, CallChecks]]:
        def kind(index: int) -> tuple[bool, float, str, bool]:
            return "import tensorflow_probability" in tasks[index].source, *_handling(calls[index])

        def work(share: list[int]) -> list[tuple[int, CallChecks]]:
            needs_tfp, timeout, _, is_variation = kind(share[0])
            limits, modules = limits_for(self._target, timeout), _modules(self._target, needs_tfp)
            batch = Batch([], limits, modules, fork=fork, shares_process=True)
            with self._prober() as prober:
                prober.set_marks_memory(is_variation)
                began = time.monotonic()
                done = list(self._survive(prober, batch, {i: tasks[i] for i in share}))
            for index in share:
                self.seconds[calls[index].api] += (time.monotonic() - began) / len(share)
            return done

        shares = []
        for _, group in itertools.groupby(sorted(tasks, key=kind), kind):
            indices = list(group)
            shares += _dealt(indices, _most_in_a_process(calls[indices[0]], fork=fork), self._jobs)
        return itertools.chain.from_iterable(self._threads.map(work, shares))

    def _survive(
        self, prober: Prober, batch: Batch, tasks: dict[int, CheckCall]
    ) -> Iterator[tuple[int, CallChecks]]:
        """Try a call again without the check that killed it, until it comes through."""
        while tasks:
            replies = prober.run(batch._replace(tasks=list(tasks.values())))
            for (index, task), reply in zip(list(tasks.items()), replies, strict=True):
                if fault := machine_fault(_last_words(reply)):
                    name = self._target.environment.name
                    raise HarnessError(f"Could not measure on {name}: {fault}.")
                if reply.result is not None:
                    yield index, reply.result
                    del tasks[index]
                elif reply.progress and reply.progress not in task.fatal:
                    task.fatal[reply.progress] = "timeout" if reply.timed_out else "crash"
                else:
                    raise HarnessError(
                        f"The process that ran checks on {self._target.environment.name} stopped "
                        f"({reply.ended}), and no single check was the cause. Run the sweep "
                        "again, with fewer jobs or a longer `timeout`."
                    )

    @contextlib.contextmanager
    def _prober(self) -> Iterator[Prober]:
        prober = self._idle.get()
        try:
            yield prober
        finally:
            self._idle.put(prober)

    def _cached(self, call: Call, modes: Sequence[str]) -> Checked | None:
        cache = self._target.cache
        is_usable = cache and self._target.options.use_cache and not is_own(call.api)
        return cache.get(_cache_key(call, modes), Checked) if cache and is_usable else None

    def _remember(self, call: Call, modes: Sequence[str], checked: Checked) -> None:
        # A timeout is never cached, since a busy machine can cause one.
        has_hung = any(failure.outcome == "timeout" for failure in checked.result.failures)
        if self._target.cache and not has_hung and not is_own(call.api):
            self._target.cache.put(_cache_key(call, modes), checked)


def _last_words(reply: Reply) -> str:
    if reply.result is None:
        return f"{reply.ended} {reply.output[-600:]}"
    return " ".join([reply.result.refusal or "", *reply.result.details.values()])


def _handling(call: Call) -> tuple[float, str, bool]:
    """Return what calls must agree in to share a process. A team's APIs never share one."""
    return call.timeout, call.api if is_own(call.api) else "", bool(call.variation)


def _most_in_a_process(call: Call, *, fork: bool) -> int:
    if call.variation:
        return _VARIATIONS_PER_PROCESS
    return 1 if is_own(call.api) else _CALLS_PER_FORK if fork else _CALLS_PER_INTERPRETER


def _dealt(indices: list[int], most: int, workers: int) -> list[list[int]]:
    """Split `indices` into runs of at most `most`, enough of them to keep all workers busy."""
    count = -(-len(indices) // most)
    count += -count % workers if len(indices) > _TOO_FEW_TO_SPLIT else 0
    ends = [len(indices) * part // count for part in range(count + 1)]
    return [indices[start:end] for start, end in itertools.pairwise(ends) if start < end]


def _modules(target: Target, needs_tfp: bool) -> tuple[str, ...]:
    return modules_for(target, list(MODULES)[: None if needs_tfp else 2])


def source_of(call: Call) -> str:
    code = call.code
    return "\n".join(
        [
            *code.imports,
            "def build(dtype):",
            f"    {code.setup or 'layer = None'}",
            f"    def call({', '.join(call.signature.domains)}):",
            *(f"        {line}" for line in code.body),
            "    return call, layer\n",
        ]
    )


def _cache_key(call: Call, modes: Sequence[str]) -> str:
    return repr((source_of(call), call.text, call.points, call.cells_in(modes)))


def _by_check(task: CheckCall, checks: CallChecks) -> tuple[dict[Check, str], dict[Check, str]]:
    outcomes = {
        Check(mode, dtype, point, argument): outcome
        for mode, dtype in task.cells
        for point, row in zip(task.points, checks.outcomes[f"{mode} {dtype}"], strict=True)
        for argument, outcome in zip(checks.arguments, row, strict=True)
    }
    return outcomes, {Check(*key.split()): detail for key, detail in checks.details.items()}


def _result(task: CheckCall, checks: CallChecks) -> CallResult:
    if checks.refusal is not None:
        result = CallResult(refusal=checks.refusal[:_LONGEST_REFUSAL].rstrip("."))
    else:
        result = call_result(task.points, checks.arguments, *_by_check(task, checks))
    return replace(result, is_variation=bool(task.variation))
