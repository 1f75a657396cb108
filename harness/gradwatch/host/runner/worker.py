"""Measure cases on one environment, and confirm what changed."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from gradwatch.host.catalog.case import Case, Variant
from gradwatch.host.catalog.inputs import state_of_inputs
from gradwatch.host.errors import GradwatchError, HarnessError
from gradwatch.host.packages import MODULES
from gradwatch.host.results.records import CaseResult, VariantResult
from gradwatch.host.results.verdicts import changed_variants, judge
from gradwatch.host.runner.machine_faults import machine_fault, unclaimed_fault
from gradwatch.host.runner.prober import Prober, limits_for, modules_for
from gradwatch.host.runner.target import Target
from gradwatch.shared.protocol import wire
from gradwatch.shared.protocol.messages import Batch, Reply, RunVariant

Observed = dict[str, VariantResult]


def probe_order(case: Case) -> tuple[int, bool]:
    """A sort key that puts together the cases that can share a probe."""
    return len(_libraries_for(case)), case.eager


def _libraries_for(case: Case) -> list[str]:
    libraries = list(MODULES)
    if "tensorflow_probability" in case.imports:
        return libraries
    return libraries[:3] if "tf_keras" in case.imports else libraries[:2]


def batch_for(target: Target, case: Case, variants: Sequence[Variant], *, fork: bool) -> Batch:
    return Batch(
        tasks=[
            RunVariant(case.source, str(case.path), variant.name, case.rtol, case.atol)
            for variant in variants
        ],
        limits=limits_for(target, case.timeout),
        modules=modules_for(target, _libraries_for(case)),
        eager=case.eager,
        fork=fork,
    )


def cached_observations(target: Target, case: Case) -> Observed | None:
    if target.cache is None or not target.options.use_cache:
        return None
    inputs, observed = target.cache.get(_cache_key(case), tuple[str, Observed]) or ("", None)
    return observed if observed and inputs == state_of_inputs(case) else None


class Worker:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._prober = Prober(target)

    def run(self, case: Case, baseline: CaseResult | None) -> CaseResult:
        try:
            return self._run(case, baseline)
        except (GradwatchError, OSError) as error:
            return CaseResult("error", {}, reason=str(error))

    def close(self) -> None:
        self._prober.close()

    def _run(self, case: Case, baseline: CaseResult | None) -> CaseResult:
        if not self.target.supports(case.dependencies):
            return CaseResult("unsupported", {})
        observed = cached_observations(self.target, case)
        was_cached = observed is not None
        if observed is None:
            observed = self._observe(case, case.variants, fork=self.target.forks)
            if self.target.cache is not None and all(map(_would_recur, observed.values())):
                # The inputs are read again, because the case may have written them itself.
                self.target.cache.put(_cache_key(case), (state_of_inputs(case), observed))
        result = judge(case, observed)
        if baseline is not None and (changed := changed_variants(baseline, result)):
            return self._confirm(case, observed, changed)
        return replace(result, cached=was_cached)

    def _confirm(self, case: Case, observed: Observed, changed: list[str]) -> CaseResult:
        """Run what changed in two fresh interpreters. The case is flaky if they disagree."""
        suspects = [variant for variant in case.variants if variant.name in changed]
        first_run = judge(case, observed)
        second, third = (
            judge(case, observed | self._observe(case, suspects, fork=False)) for _ in range(2)
        )
        if self.target.cache is not None and changed_variants(first_run, second):
            self.target.cache.drop(_cache_key(case))
        for other in (third,) if self.target.forks else (third, first_run):
            for name in changed_variants(second, other):
                one, another = second.variants[name].headline, other.variants[name].headline
                reason = f"{name} gave {one} in one fresh interpreter and {another} in another"
                return replace(second, verdict="flaky", reason=reason)
        return second

    def _observe(self, case: Case, variants: Sequence[Variant], *, fork: bool) -> Observed:
        """Each variant gets a process of its own."""
        supported = [variant for variant in variants if self.target.supports(variant.requires)]
        replies = self._prober.run(batch_for(self.target, case, supported, fork=fork))
        observed = {variant.name: VariantResult("unsupported") for variant in variants}
        for variant, reply in zip(supported, replies, strict=True):
            observed[variant.name] = _as_result(reply)
            if fault := unclaimed_fault(case, observed[variant.name], reply):
                raise HarnessError(f"Could not measure on {self.target.environment.name}: {fault}.")
        return observed


def _as_result(reply: Reply) -> VariantResult:
    if reply.result is None:
        return VariantResult("timeout" if reply.timed_out else "crash", detail=reply.ended)
    return msgspec.convert(wire.plain(reply.result), VariantResult)


def _cache_key(case: Case) -> str:
    return "\n".join([case.id, *(variant.name for variant in case.variants), case.source])


def _would_recur(result: VariantResult) -> bool:
    """Whether the result may be cached. A busy machine can cause a timeout or a lack of memory."""
    if result.outcome == "timeout" or (result.detail or "").startswith("used over"):
        return False
    return machine_fault(str(result.error or result.detail or "")) is None
