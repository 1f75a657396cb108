"""What the pages show, worked out once."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gradwatch.catalog.case import Case, Variant
from gradwatch.numeric.outcomes import FAILING, SILENT
from gradwatch.packages import MODULES
from gradwatch.results.history import History, split_nightly
from gradwatch.results.records import CaseResult, Document
from gradwatch.results.upgrade import Difference, differences, working_fixes
from gradwatch.search.ranking import COMMONEST_NONE_CASES, recorded_errors

# The chart's series, from the axis upwards.
SERIES = {
    "silent": "Silently wrong",
    "lost": "None or symbolic",
    "nonfinite": "NaN or infinite",
    "raises": "Raises or crashes",
}
_SERIES_OF = {
    **dict.fromkeys(SILENT, "silent"),
    **dict.fromkeys(("none", "symbolic"), "lost"),
    **dict.fromkeys(("nan", "inf"), "nonfinite"),
}


def symptom_of(result: CaseResult | None) -> str:
    return result.repro.outcome if result and result.repro and result.verdict == "affected" else ""


@dataclass(frozen=True)
class Entry:
    case: Case
    history: History
    results: list[tuple[Document, CaseResult | None]]

    @property
    def is_silent(self) -> bool:
        return any(result is not None and result.is_silent for _, result in self.results)

    @property
    def libraries(self) -> list[str]:
        """Those that the case uses, whose versions may therefore matter."""
        return [library for library, module in MODULES.items() if module in self.case.source]

    @property
    def errors(self) -> list[str]:
        return recorded_errors(self.case, (document for document, _ in self.results))

    @property
    def best_fix(self) -> Variant | None:
        newest = self.history.newest_affected
        working = working_fixes(self.case, newest.result) if newest else []
        return next(iter([*working, *self.case.fixes]), None)


@dataclass(frozen=True)
class Release:
    document: Document
    previous: Document | None
    changes: list[Difference]
    affected: list[tuple[Case, CaseResult]]
    measured: int

    @property
    def name(self) -> str:
        return self.document.name

    @cached_property
    def series(self) -> Counter[str]:
        return Counter(_SERIES_OF.get(symptom_of(result), "raises") for _, result in self.affected)

    def count(self, effect: str) -> int:
        return sum(change.effect == effect for change in self.changes)


class Site:
    def __init__(self, cases: Sequence[Case], documents: Sequence[Document]) -> None:
        released, nightly = split_nightly(documents)
        self.documents = [*released, *([nightly] if nightly else [])]
        self.latest = released[-1]
        self._cases = {case.id: case for case in cases}
        self.entries = [
            Entry(
                case,
                History(case.id, documents),
                [(d, d.cases.get(case.id)) for d in self.documents],
            )
            for case in cases
        ]
        pairs = zip([None, *self.documents], self.documents, strict=False)
        self.releases = [self._release(previous, document) for previous, document in pairs]

    @property
    def families(self) -> list[tuple[str, list[Entry]]]:
        ordered = sorted(self.entries, key=lambda entry: entry.case.family)
        groups = itertools.groupby(ordered, lambda entry: entry.case.family or "cases")
        return [(family, list(entries)) for family, entries in groups]

    @property
    def kinds(self) -> list[str]:
        return sorted({entry.case.kind for entry in self.entries if entry.case.kind})

    @property
    def symptoms(self) -> list[str]:
        seen = {symptom_of(result) for entry in self.entries for _, result in entry.results}
        return [outcome for outcome in FAILING if outcome in seen]

    @property
    def commonest(self) -> list[Case]:
        return [self._cases[case_id] for case_id in COMMONEST_NONE_CASES if case_id in self._cases]

    def _release(self, previous: Document | None, document: Document) -> Release:
        changes = differences(previous, document, self._cases) if previous else []
        known = [(self._cases[i], r) for i, r in document.cases.items() if i in self._cases]
        return Release(
            document=document,
            previous=previous,
            changes=[change for change in changes if change.case],
            affected=[(case, result) for case, result in known if result.verdict == "affected"],
            measured=sum(result.verdict != "unsupported" for _, result in known),
        )
