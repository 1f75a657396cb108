"""From what the variants did to a verdict, and from two results to what changed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from gradwatch.host.catalog.case import Case, Symptom
from gradwatch.host.results.records import CaseResult, RecordedError, VariantResult, Verdict

_MOST_TELLING_FIRST = ("unexplained", "affected", "blocked", "unaffected")
_RECORDED_MESSAGE_LENGTH = 500
# Of several unfed placeholders, TensorFlow names the one that a thread happens to reach first.
_UNFED_PLACEHOLDER = re.compile(r"(You must feed a value for placeholder tensor) .*")


class BaselineChange(NamedTuple):
    subject: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.subject}\n  baseline: {self.before}\n  now:      {self.after}"


def judge(case: Case, observed: Mapping[str, VariantResult]) -> CaseResult:
    """Give the verdict. A case is unaffected only if all its `repro` variants are."""
    variants = {name: _as_recorded(case, result) for name, result in observed.items()}
    if observed["repro"].outcome == "unsupported":
        return CaseResult("unsupported", variants)
    repros = [observed[variant.name] for variant in case.variants if variant.role == "repro"]
    verdict, reason = min(
        (_verdict_of(case, repro) for repro in repros if repro.outcome != "unsupported"),
        key=lambda judged: _MOST_TELLING_FIRST.index(judged[0]),
    )
    return CaseResult(verdict, variants, reason)


def _verdict_of(case: Case, repro: VariantResult) -> tuple[Verdict, str | None]:
    symptom = _matched(case, repro)
    if symptom in case.symptoms:
        return "affected", None
    if repro.outcome == "ok" or symptom in case.accepts:
        return "unaffected", None
    return ("unexplained", None) if symptom is None else ("blocked", case.blocked[symptom])


def changed_variants(before: CaseResult, after: CaseResult) -> list[str]:
    """Name the variants whose signature changed. One that has no baseline is not a change."""
    return [
        name
        for name, result in after.variants.items()
        if name in before.variants and before.variants[name].signature != result.signature
    ]


def changes(before: CaseResult | None, after: CaseResult) -> list[BaselineChange]:
    if before is None or after.verdict == "error":
        return []
    found = [
        BaselineChange(
            name, _with_symptom(before.variants[name]), _with_symptom(after.variants[name])
        )
        for name in changed_variants(before, after)
    ]
    if before.verdict != after.verdict:
        found.insert(0, BaselineChange("verdict", before.verdict, after.verdict))
    return found


def _with_symptom(result: VariantResult) -> str:
    return result.describe() + (f" [matches: {result.symptom}]" if result.symptom else "")


def _matched(case: Case, result: VariantResult) -> Symptom | None:
    """The most specific match wins, so a broad symptom does not swallow a listed exception."""
    error = result.error or RecordedError("", "")
    listed = (*case.symptoms, *case.accepts, *case.blocked)
    matching = [s for s in listed if s.matches(result.outcome, error.type, error.message)]
    return max(matching, key=lambda s: (bool(s.message), bool(s.exception)), default=None)


def _as_recorded(case: Case, result: VariantResult) -> VariantResult:
    if result.error is None:
        return result
    symptom = _matched(case, result)
    message = _UNFED_PLACEHOLDER.sub(r"\1 ...", result.error.message)
    if len(message) > _RECORDED_MESSAGE_LENGTH:
        message = message[:_RECORDED_MESSAGE_LENGTH] + " ..."
    return replace(
        result,
        error=RecordedError(result.error.type, message),
        symptom=symptom.text if symptom else None,
    )
