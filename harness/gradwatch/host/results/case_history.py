"""A case's history beside all else that is recorded: other cases, the sweep, profiles and reports.

A case counts as fixed only if the latest release was measured, and neither another of its `repro`
variants, another case nor the sweep shows the problem there.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property

from gradwatch.host.catalog.case import Case
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.history import SKIPPED_VERDICTS, History, Point, Range
from gradwatch.host.results.records import Document
from gradwatch.host.results.sweep.items import Item, items_of
from gradwatch.host.results.upstream import ReportState


class CaseHistory(History):
    def __init__(self, case: Case, archive: Archive) -> None:
        super().__init__(case.id, archive.documents)
        self.case, self._archive = case, archive

    @cached_property
    def is_fixed(self) -> bool:
        has_ended = bool(self.affected) and self.points[-1].result.verdict == "unaffected"
        return has_ended and self.reaches_latest and not (self.continuation or self.lingering)

    @property
    def is_fixed_in_nightly(self) -> bool:
        return self.outlook == "fixed" and not self.lingering_in_nightly

    @property
    def reaches_latest(self) -> bool:
        """Whether the case could be measured on the latest release."""
        return self.points[-1].environment.name == self.releases[-1].name

    @cached_property
    def lingering(self) -> list[Item]:
        """What the sweep finds on the latest release in the APIs that the case is about."""
        return self._swept_faults(self.releases[-1]) if self.releases else []

    @property
    def lingering_in_nightly(self) -> list[Item]:
        return self._swept_faults(self._archive.documents[-1]) if self.nightly else []

    @cached_property
    def continuation(self) -> str | None:
        """Another case that has the problem on the latest release, where this one has not."""
        if self.affects_latest or not self.affected:
            return None
        if self.case.continues_in or not self.lingering:
            return self.case.continues_in
        apis = {item.api for item in self.lingering}
        for other in self._archive.cases:
            result = self.releases[-1].cases.get(other.id)
            if apis & {*other.apis[:1]} and result and result.verdict == "affected":
                return other.id
        return None

    @cached_property
    def in_profiles(self) -> list[tuple[str, Range]]:
        """The runs of releases on which a profile gives another verdict."""
        plain = {point.environment.name: point.result.verdict for point in self.points}
        found: dict[str, list[Point | None]] = {}
        for document in self._archive.profiles:
            info, result = document.environment, document.cases.get(self.case.id)
            verdict = plain.get(info.release)
            if result and verdict and result.verdict not in SKIPPED_VERDICTS:
                point = Point(info.as_release(), result) if result.verdict != verdict else None
                found.setdefault(info.profile or "", []).append(point)
        return [
            (profile, Range(tuple(filter(None, run))))
            for profile, points in sorted(found.items())
            for verdict, run in itertools.groupby(points, lambda p: p and p.result.verdict)
            if verdict
        ]

    @property
    def reports(self) -> list[tuple[str, ReportState | None]]:
        return [(url, self._archive.states.get(url)) for url in self.case.upstream]

    @property
    def closed_and_broken(self) -> list[str]:
        """Its reports that are closed, though the latest release has the fault."""
        is_broken = self.affects_latest and self.case.kind not in ("pitfall", "removed")
        return [url for url, seen in self.reports if is_broken and seen and seen.state != "open"]

    @property
    def open_and_fixed(self) -> list[str]:
        is_fixed = self.is_fixed
        return [url for url, seen in self.reports if is_fixed and seen and seen.state == "open"]

    def _swept_faults(self, document: Document) -> list[Item]:
        sweep = self._archive.sweep_beside(document) if self.case.apis else None
        results = ((api, sweep.apis[api]) for api in self.case.apis if sweep and api in sweep.apis)
        items = (item for api, result in results for item in items_of(api, result))
        is_about_absence = self.case.kind == "unimplemented"
        return [item for item in items if is_about_absence or not item.kind.is_unimplemented]


def upstream_lists(
    histories: Sequence[CaseHistory],
) -> dict[str, list[tuple[CaseHistory, list[str]]]]:
    """Return, by heading, the cases whose reports disagree with the latest release."""
    lists = {
        "Closed upstream and still broken": [(each, each.closed_and_broken) for each in histories],
        "Open upstream and already fixed": [(each, each.open_and_fixed) for each in histories],
    }
    filled = {heading: [row for row in rows if row[1]] for heading, rows in lists.items()}
    return {heading: rows for heading, rows in filled.items() if rows}
