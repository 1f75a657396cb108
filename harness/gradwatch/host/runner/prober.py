"""Keep one probe alive across batches, and replace it if it dies or has imported too much."""

from gradwatch.host.packages import MODULES
from gradwatch.host.runner.options import OUTPUT_LIMIT_MIB
from gradwatch.host.runner.probe_process import Probe, ProbeDiedError
from gradwatch.host.runner.target import Target
from gradwatch.shared.protocol.messages import Batch, Limits, Reply


def modules_for(target: Target, libraries: list[str]) -> tuple[str, ...]:
    return tuple(MODULES[name] for name in libraries if name in target.info.packages)


def limits_for(target: Target, timeout: float) -> Limits:
    return Limits(timeout, target.options.memory_mib, OUTPUT_LIMIT_MIB)


class Prober:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._probe: Probe | None = None
        self._preloaded: set[str] = set()
        self._marks_memory = self._is_closed = False

    def run(self, batch: Batch) -> list[Reply]:
        try:
            return self._ask(batch)
        except ProbeDiedError:
            return self._ask(batch)

    def set_marks_memory(self, marks_memory: bool) -> None:
        """Choose whether later batches can fill all new memory with a pattern, which is slower."""
        if marks_memory != self._marks_memory:
            self._stop_probe()
        self._marks_memory = marks_memory

    def close(self) -> None:
        self._is_closed = True
        self._stop_probe()

    def _ask(self, batch: Batch) -> list[Reply]:
        if self._is_closed:
            raise ProbeDiedError("The run was interrupted.")
        if batch.fork:
            # TensorFlow 1 chooses between eager and graph mode once, before other imports.
            is_eager = batch.eager or self._target.supports(("tensorflow>=2",))
            needed = {*batch.modules, "eager" if is_eager else "graph"}
            # A library that a task does not import must not be able to change its result.
            if not self._preloaded <= needed:
                self._stop_probe()
            self._preloaded = needed
        probe = self._probe or self._target.start_probe(marks_memory=self._marks_memory)
        self._probe = probe
        try:
            return probe.run(batch)
        except ProbeDiedError:
            self._stop_probe()
            raise

    def _stop_probe(self) -> None:
        probe, self._probe, self._preloaded = self._probe, None, set()
        if probe is not None:
            probe.close()
