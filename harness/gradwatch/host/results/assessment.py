"""Whether a result passes. The command line, JUnit and pytest all ask here."""

from collections.abc import Callable, Iterable

from gradwatch.host.catalog.case import role_of
from gradwatch.host.results.records import CaseResult, Document
from gradwatch.host.results.verdicts import changes

_ALWAYS_FAILING = {
    "unexplained": "Mend the case, or list this failure under its `symptoms`.",
    "flaky": "Make the case deterministic.",
}


def failure_of(result: CaseResult, baseline: CaseResult | None) -> str | None:
    """Return why the result fails, with both sides of any change, or None if it passes."""
    reasons = [f"changed {change}" for change in changes(baseline, result)]
    if result.verdict in _ALWAYS_FAILING:
        reasons = [result.describe(), *reasons, _ALWAYS_FAILING[result.verdict]]
    return "\n".join(reasons) or None


def broken_fixes(
    case_id: str,
    result: CaseResult,
    baseline: CaseResult | None,
    others: Callable[[], Iterable[Document]],
) -> str | None:
    """Name the new workarounds that fail here and work on none of the `others` either."""
    failing = [
        name
        for name, variant in result.variants.items()
        if role_of(name) == "fix"
        and variant.outcome not in ("ok", "unsupported")
        and name not in (baseline.variants if baseline else ())
    ]
    if not failing or result.verdict not in ("affected", "unaffected"):
        return None
    seen = [document.cases[case_id].variants for document in others() if case_id in document.cases]
    working = {name for variants in seen for name in variants if variants[name].outcome == "ok"}
    told = [
        f"{name} is not known to work on any release. Here: {result.variants[name].describe()}"
        for name in failing
        if name not in working
    ]
    return "\n".join(told) or None
