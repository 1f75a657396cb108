"""Run cases on environments with several workers."""

import contextlib
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gradwatch.host.catalog.case import Case
from gradwatch.host.envs.environment import Environment
from gradwatch.host.envs.home import Say
from gradwatch.host.errors import GradwatchError
from gradwatch.host.results.records import RESULTS_FORMAT, CaseResult, Document
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.runner.options import Options, default_jobs
from gradwatch.host.runner.target import Target
from gradwatch.host.runner.worker import Worker, cached_observations, probe_order

# One more environment is built in advance, so --ephemeral has at most three on disk.
_EPHEMERAL_AT_ONCE = 2
_Done = tuple[Target, Case, CaseResult, float]


@dataclass(frozen=True)
class ProgressListener:
    """What a job calls with its number of steps, each finished step, and each finished document."""

    say: Say = lambda message: None
    planned: Callable[[int], None] = lambda steps: None
    advanced: Callable[[str], None] = lambda label: None
    finished: Callable[[Document | SweepDocument], None] = lambda document: None
    # The job records here how long each case or API took, keyed by environment and by name.
    seconds: dict[tuple[str, str], float] = field(default_factory=dict)


def run_cases(
    cases: Sequence[Case],
    environments: Sequence[Environment],
    baselines: Mapping[str, Document],
    options: Options,
    listener: ProgressListener,
    on_document: Callable[[Document], None] = lambda document: None,
) -> list[Document]:
    listener.planned(len(cases) * len(environments))
    targets = [Target(environment, options, listener.say) for environment in environments]
    results: dict[Target, dict[str, CaseResult]] = {target: {} for target in targets}
    documents: dict[Target, Document] = {}
    with contextlib.closing(_Pool(cases, targets, baselines, options)) as pool:
        while len(documents) < len(targets):
            target, case, result, seconds = pool.next_result()
            listener.seconds[target.environment.name, case.id] = seconds
            results[target][case.id] = result
            listener.advanced(f"{target.environment.name} {case.id}")
            if len(results[target]) == len(cases):
                ordered = dict(sorted(results[target].items()))
                documents[target] = Document(RESULTS_FORMAT, target.known_info, ordered)
                on_document(documents[target])
    return [documents[target] for target in targets]


class _Pool:
    """Each worker takes an environment of its own if it can, since importing TensorFlow is slow."""

    def __init__(
        self,
        cases: Sequence[Case],
        targets: Sequence[Target],
        baselines: Mapping[str, Document],
        options: Options,
    ) -> None:
        self._cases = sorted(cases, key=probe_order)
        self._pending = {target: deque(self._cases) for target in targets}
        self._baselines = baselines
        self._at_once = _EPHEMERAL_AT_ONCE if options.ephemeral else len(targets)
        self._workers: set[Worker] = set()
        self._guard = threading.Lock()
        self._done: queue.SimpleQueue[_Done | Exception] = queue.SimpleQueue()
        for _ in range(min(options.jobs or default_jobs(), len(cases) * len(targets))):
            threading.Thread(target=self._work, daemon=True).start()

    def next_result(self) -> _Done:
        item = self._done.get()
        if isinstance(item, Exception):
            raise item
        return item

    def close(self) -> None:
        with self._guard:
            for cases in self._pending.values():
                cases.clear()
            for worker in self._workers:
                worker.close()
            self._workers.clear()
            for target in self._pending:
                target.close()

    def _work(self) -> None:
        try:
            while worker := self._join_a_target():
                self._drain(worker)
        except Exception as error:
            self._done.put(error)

    def _drain(self, worker: Worker) -> None:
        target = worker.target
        baseline = self._baselines.get(target.environment.name)
        while case := self._take(target):
            recorded = baseline.cases.get(case.id) if baseline else None
            began = time.monotonic()
            self._done.put((target, case, worker.run(case, recorded), time.monotonic() - began))
        with self._guard:
            worker.close()
            self._workers.discard(worker)
            if all(other.target is not target for other in self._workers):
                target.close()

    def _take(self, target: Target) -> Case | None:
        with self._guard:
            return self._pending[target].popleft() if self._pending[target] else None

    def _join_a_target(self) -> Worker | None:
        with self._guard:
            busy = Counter(worker.target for worker in self._workers)
            waiting = [target for target, cases in self._pending.items() if cases]
            untouched = [target for target in waiting if target not in busy]
            shared = [target for target in waiting if target in busy]
            if untouched and len(busy) < self._at_once:
                chosen = untouched[0]
                if len(untouched) > 1:
                    threading.Thread(target=self._build, args=[untouched[1]], daemon=True).start()
            elif shared:
                chosen = max(shared, key=lambda target: len(self._pending[target]) / busy[target])
            else:
                return None
            worker = Worker(chosen)
            self._workers.add(worker)
            return worker

    def _build(self, target: Target) -> None:
        """Build in advance. The target keeps a failure, and reports it to its first worker."""
        with contextlib.suppress(GradwatchError):
            if any(
                target.supports(case.dependencies) and not cached_observations(target, case)
                for case in self._cases
            ):
                target.open()
