"""Measure cases on one environment, one variant at a time, and confirm what changed."""

from typing import Any

import msgspec
from msgspec.structs import replace

from gradwatch.catalog.case import Case, Variant
from gradwatch.errors import GradwatchError
from gradwatch.packages import MODULES, are_met
from gradwatch.results.records import CaseResult, VariantResult
from gradwatch.results.verdicts import changed_variants, judge
from gradwatch.runner.options import OUTPUT_LIMIT_MIB
from gradwatch.runner.probe_process import Probe, ProbeDiedError
from gradwatch.runner.target import Target

Observed = dict[str, VariantResult]
_TF_2 = ("tensorflow>=2",)


def probe_order(case: Case) -> tuple[int, bool]:
    """Cases in this order restart their probe least often."""
    return len(_libraries_for(case)), case.eager


def _libraries_for(case: Case) -> list[str]:
    libraries = list(MODULES)
    if "tensorflow_probability" in case.imports:
        return libraries
    return libraries[:3] if "tf_keras" in case.imports else libraries[:2]


def variant_request(target: Target, case: Case, variant: str, *, fork: bool) -> dict[str, Any]:
    return {
        "task": "variant",
        "fork": fork,
        "modules": [MODULES[name] for name in _libraries_for(case) if name in target.info.packages],
        "source": case.source,
        "path": str(case.path),
        "variant": variant,
        "eager": case.eager,
        "rtol": case.rtol,
        "atol": case.atol,
        "timeout": case.timeout,
        "memory_mib": target.options.memory_mib,
        "output_mib": OUTPUT_LIMIT_MIB,
    }


def cached_observations(target: Target, case: Case) -> Observed | None:
    if target.cache is None or not target.options.use_cache:
        return None
    return target.cache.get(_cache_key(case), Observed)


def is_supported(target: Target, requirements: tuple[str, ...]) -> bool:
    return are_met(requirements, target.info.packages, target.info.python)


class Worker:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._probe: Probe | None = None
        self._preloaded: set[str] = set()
        self._is_closed = False

    def run(self, case: Case, baseline: CaseResult | None) -> CaseResult:
        try:
            return self._run(case, baseline)
        except (GradwatchError, OSError) as error:
            return CaseResult("error", {}, reason=str(error))

    def close(self) -> None:
        self._is_closed = True
        self._stop_probe()

    def _run(self, case: Case, baseline: CaseResult | None) -> CaseResult:
        if not is_supported(self.target, case.dependencies):
            return CaseResult("unsupported", {})
        observed = cached_observations(self.target, case)
        was_cached = observed is not None
        if observed is None:
            observed = {v.name: self._observe(case, v, self.target.forks) for v in case.variants}
            if self.target.cache is not None and all(map(_would_recur, observed.values())):
                self.target.cache.put(_cache_key(case), observed)
        result = judge(case, observed)
        if baseline is not None and (changed := changed_variants(baseline, result)):
            return self._confirm(case, observed, changed)
        return replace(result, cached=was_cached)

    def _confirm(self, case: Case, observed: Observed, changed: list[str]) -> CaseResult:
        """Two fresh interpreters overrule a fork, but must agree with every other fresh one."""
        suspects = [variant for variant in case.variants if variant.name in changed]
        first_run = judge(case, observed)
        second, third = (
            judge(case, observed | {v.name: self._observe(case, v, False) for v in suspects})
            for _ in range(2)
        )
        if self.target.cache is not None and changed_variants(first_run, second):
            self.target.cache.drop(_cache_key(case))
        for other in (third,) if self.target.forks else (third, first_run):
            for name in changed_variants(second, other):
                one, another = second.variants[name].headline, other.variants[name].headline
                reason = f"{name} gave {one} in one fresh interpreter and {another} in another"
                return replace(second, verdict="flaky", reason=reason)
        return second

    def _observe(self, case: Case, variant: Variant, fork: bool) -> VariantResult:
        if not is_supported(self.target, variant.requires):
            return VariantResult("unsupported")
        request = variant_request(self.target, case, variant.name, fork=fork)
        try:
            reply = self._ask(request)
        except ProbeDiedError:
            reply = self._ask(request)
        if "result" in reply:
            return msgspec.convert(reply["result"], VariantResult)
        timed_out = reply.get("stopped") == "timeout"
        return VariantResult("timeout" if timed_out else "crash", detail=reply["ended"])

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._is_closed:
            raise ProbeDiedError("The run was interrupted.")
        if request["fork"]:
            # A library that the case does not import must not be able to change its result.
            needed = {*request["modules"], self._mode(request)}
            if not self._preloaded <= needed:
                self._stop_probe()
            self._preloaded = needed
        probe = self._probe = self._probe or self.target.start_probe()
        try:
            return probe.ask(request)
        except ProbeDiedError:
            self._stop_probe()
            raise

    def _mode(self, request: dict[str, Any]) -> str:
        """TensorFlow 1 chooses between eager and graph mode once, before other imports."""
        return "eager" if request["eager"] or is_supported(self.target, _TF_2) else "graph"

    def _stop_probe(self) -> None:
        probe, self._probe, self._preloaded = self._probe, None, set()
        if probe is not None:
            probe.close()


def _cache_key(case: Case) -> str:
    return "\n".join([case.id, *(variant.name for variant in case.variants), case.source])


def _would_recur(result: VariantResult) -> bool:
    """A busy machine, or one short of memory, can cause these."""
    return result.outcome != "timeout" and result.detail != "killed by SIGKILL"
