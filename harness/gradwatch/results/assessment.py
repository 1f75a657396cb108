"""Whether a result passes. The command line, JUnit and pytest all ask here."""

from gradwatch.results.records import CaseResult
from gradwatch.results.verdicts import changes

_ALWAYS_FAILING = {
    "unexplained": "Mend the case, or list this failure under its `symptoms`.",
    "flaky": "Make the case deterministic.",
}


def failure_of(result: CaseResult, baseline: CaseResult | None) -> str | None:
    """Why the result fails, with both sides of any change."""
    reasons = [f"changed {change}" for change in changes(baseline, result)]
    if result.verdict in _ALWAYS_FAILING:
        reasons = [result.describe(), *reasons, _ALWAYS_FAILING[result.verdict]]
    return "\n".join(reasons) or None
