"""A case's history in words that stay true beside all else that is recorded.

"Fixed" is said only if the latest release was measured, and neither a neighbour, another case nor
the sweep shows the problem there.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from packaging.version import Version

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.project import Project
from gradwatch.host.results import store
from gradwatch.host.results.history import (
    SKIPPED_VERDICTS,
    History,
    Point,
    Range,
    Transition,
    moved_libraries,
    split_nightly,
)
from gradwatch.host.results.records import Document
from gradwatch.host.results.sweep import store as sweeps
from gradwatch.host.results.sweep.items import Item, items_of
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.results.upstream import ReportState, read_states

# How each of these kinds begins. A pitfall is no fault of a release, but may be a side effect.
_BY_DESIGN = {"pitfall": "arose", "removed": "changed on purpose"}
# From here on, the package named keras is TensorFlow's own, and not the multi-backend library.
_KERAS_OF_TENSORFLOW = Version("2.4")


@dataclass
class Records:
    """All that a project has recorded. `documents` are the releases, the oldest first."""

    documents: Sequence[Document]
    profiles: Sequence[Document] = ()
    states: Mapping[str, ReportState] = field(default_factory=dict)
    read_sweep: Callable[[str], SweepDocument | None] = lambda name: None
    read_cases: Callable[[], Sequence[Case]] = tuple
    _sweeps: dict[str, SweepDocument | None] = field(default_factory=dict)

    @cached_property
    def cases(self) -> Sequence[Case]:
        return self.read_cases()

    def sweep(self, name: str) -> SweepDocument | None:
        if name not in self._sweeps:
            self._sweeps[name] = self.read_sweep(name)
        return self._sweeps[name]

    def under(self, profile: str | None) -> "Records":
        """With that profile's results in place of the default ones."""
        if profile is None:
            return self
        documents = [doc for doc in self.profiles if doc.environment.profile == profile]

        def read_sweep(name: str) -> SweepDocument | None:
            return self.sweep(name) or self.sweep(name.partition("+")[0])

        return Records(documents, (), self.states, read_sweep, self.read_cases)


def records_of(project: Project, cases: Sequence[Case] | None = None) -> Records:
    return Records(
        store.read_releases(project.results),
        store.read_profiles(project.results),
        read_states(project.upstream),
        lambda name: sweeps.read_sweep(project.sweep_results, name),
        lambda: select_cases(project.cases) if cases is None else cases,
    )


class Story(History):
    def __init__(self, case: Case, records: Records) -> None:
        super().__init__(case.id, records.documents)
        self.case, self._records = case, records
        self._names = [document.name for document in split_nightly(records.documents)[0]]

    @cached_property
    def is_fixed(self) -> bool:
        has_ended = bool(self.affected) and self.points[-1].result.verdict == "unaffected"
        return has_ended and not (self._is_bounded or self.continuation or self.lingering)

    @property
    def is_fixed_in_nightly(self) -> bool:
        return bool(self.points) and "fixed in nightly, not yet released" in self._outlook()

    @cached_property
    def lingering(self) -> list[Item]:
        """What the sweep finds on the latest release in the APIs that the case is about."""
        return self._swept_faults(self._names[-1]) if self._names else []

    @cached_property
    def continuation(self) -> str | None:
        """Another case that has the problem on the latest release, where this one has not."""
        if self.affects_latest or not self.affected:
            return None
        if self.case.continues_in:
            return self.case.continues_in
        latest = next(doc for doc in self._records.documents if doc.name == self._names[-1])
        apis = {item.api for item in self.lingering}
        for other in self._records.cases if apis else ():
            result = latest.cases.get(other.id)
            if apis & {*other.apis[:1]} and result and result.verdict == "affected":
                return other.id
        return None

    @cached_property
    def in_profiles(self) -> list[tuple[str, Range]]:
        """The runs of releases on which a profile gives another verdict."""
        plain = {point.environment.name: point.result.verdict for point in self.points}
        found: dict[str, list[Point | None]] = {}
        for document in self._records.profiles:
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
        return [(url, self._records.states.get(url)) for url in self.case.upstream]

    @property
    def closed_and_broken(self) -> list[str]:
        """Its reports that are closed, though the latest release has the fault."""
        is_broken = self.affects_latest and self.case.kind not in _BY_DESIGN
        return [url for url, seen in self.reports if is_broken and seen and seen.state != "open"]

    @property
    def open_and_fixed(self) -> list[str]:
        return [
            url for url, seen in self.reports if seen and seen.state == "open" and self.is_fixed
        ]

    def label_of(self, transition: Transition) -> str:
        """With the libraries that moved, of those that the case uses."""
        sides = transition.before.environment, transition.after.environment
        moved = moved_libraries(*sides, self.case.libraries)
        return self._words_for(transition) + (f" ({', '.join(moved)})" if moved else "")

    def _words_for(self, transition: Transition) -> str:
        before, after = transition.before.environment, transition.after.environment
        is_adjacent = self._names.index(after.name) - self._names.index(before.name) == 1
        when = f"in {after.name}" if is_adjacent else f"between {before.name} and {after.name}"
        old, new = (Version(side.packages.get("keras", "0")) for side in (before, after))
        if "keras" in self.case.imports and old < _KERAS_OF_TENSORFLOW <= new:
            return f"differs from {after.name}, where `import keras` is TensorFlow's own"
        if transition.direction == "regressed":
            return f"{self._onset} {when}"
        if transition.direction == "fixed" and not (self.is_fixed and self._is_last(transition)):
            return f"not seen from {after.name}"
        return f"{transition.direction} {when}"

    @property
    def _onset(self) -> str:
        return _BY_DESIGN.get(self.case.kind or "", "regressed")

    def _is_last(self, transition: Transition) -> bool:
        newest = self.newest_affected
        return newest is not None and newest.environment == transition.before.environment

    @property
    def _is_bounded(self) -> bool:
        return self.points[-1].environment.name != self._names[-1]

    def _turns(self) -> list[str]:
        # Where it came back, the ranges say all that there is to say of the time between.
        onsets = [turn for turn in self.transitions if turn.direction == "regressed"]
        ends = [t for t in self.transitions if t.direction == "fixed" and self._is_last(t)]
        return [*map(self._words_for, onsets), *self._narrowing(), *map(self._words_for, ends)]

    def _narrowing(self) -> list[str]:
        """Where `repro` itself passes, and only its neighbours keep the case affected."""
        last = self.affected[-1].points
        rest = list(
            itertools.takewhile(lambda p: "repro" not in p.result.failing_repros, last[::-1])
        )
        if not rest or len(rest) == len(last):
            return []
        return [
            f"narrowed in {rest[-1].environment.name} to {', '.join(rest[0].result.failing_repros)}"
        ]

    def _outlook(self) -> list[str]:
        parts = []
        if self.affected and self._is_bounded:
            parts.append(f"not measured after {self.points[-1].environment.name}")
        if self.affected and not self.affects_latest and self.lingering:
            parts.append(f"{_sweep_finds(self.lingering)} on {self._names[-1]}")
        if self.continuation:
            parts.append(
                f"{'continues in' if self.case.continues_in else 'see'} {self.continuation}"
            )
        for ahead in super()._outlook():
            if ahead.startswith("fixed") and (faults := self._swept_faults("nightly")):
                ahead = f"not seen on nightly, though {_sweep_finds(faults)} there"
            parts.append(ahead.replace("regressed", self._onset))
        for profile, span in self.in_profiles:
            parts.append(f"with {profile}, {span.result.verdict} on {span.label}")
        return parts

    def _swept_faults(self, release: str) -> list[Item]:
        sweep = self._records.sweep(release) if self.case.apis else None
        results = ((api, sweep.apis[api]) for api in self.case.apis if sweep and api in sweep.apis)
        items = (item for api, result in results for item in items_of(api, result))
        is_about_absence = self.case.kind == "unimplemented"
        return [item for item in items if is_about_absence or not item.kind.is_unimplemented]


def _sweep_finds(items: Sequence[Item]) -> str:
    item = items[0]
    dtype = "complex, " * item.kind.needs_complex
    return f"the sweep finds `{item.api}` {item.outcomes[0]} ({dtype}{', '.join(item.modes)})"


def upstream_lists(stories: Sequence[Story]) -> dict[str, list[tuple[Story, list[str]]]]:
    """By heading, the cases whose reports say otherwise than the latest release does."""
    lists = {
        "Closed upstream and still broken": [(each, each.closed_and_broken) for each in stories],
        "Open upstream and already fixed": [(each, each.open_and_fixed) for each in stories],
    }
    filled = {heading: [row for row in rows if row[1]] for heading, rows in lists.items()}
    return {heading: rows for heading, rows in filled.items() if rows}
