"""A case across releases: its ranges and transitions, always derived from results."""

import itertools
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gradwatch.host.packages import LABELS
from gradwatch.host.results.records import CaseResult, Document, EnvironmentInfo

Direction = Literal["fixed", "regressed", "changed"]
# These verdicts say nothing about the problem, so they neither start nor end a range.
SKIPPED_VERDICTS = ("unsupported", "blocked", "error")
# In the history of a case that follows Keras, a point is named like `Keras 3.5`.
KERAS_PREFIX = "Keras "


class Point(NamedTuple):
    environment: EnvironmentInfo
    result: CaseResult

    @property
    def is_of_keras(self) -> bool:
        return self.environment.name.startswith(KERAS_PREFIX)


@dataclass(frozen=True)
class Range:
    points: tuple[Point, ...]
    from_oldest: bool = False

    @property
    def label(self) -> str:
        """Such as `2.4 to 2.15`, `Keras 3.0 to 3.5`, or both, for a run that goes on in Keras 3."""
        spans = []
        for is_keras, run in itertools.groupby(self.points, lambda point: point.is_of_keras):
            first, *rest = (point.environment.name for point in run)
            if self.from_oldest and not is_keras:
                first += " or earlier"
            spans.append(f"{first} to {rest[-1].removeprefix(KERAS_PREFIX)}" if rest else first)
        return ", and ".join(spans)

    @property
    def result(self) -> CaseResult:
        return self.points[-1].result


@dataclass(frozen=True)
class Transition:
    before: Point
    after: Point

    @property
    def direction(self) -> Direction:
        if self.after.result.verdict == "unaffected" != self.before.result.verdict:
            return "fixed"
        if self.before.result.verdict == "unaffected" != self.after.result.verdict:
            return "regressed"
        return "changed"


class Coverage(NamedTuple):
    """Where a variant is ok, among the releases that the case affects."""

    works: str
    fails: str
    unavailable: str

    def __str__(self) -> str:
        words = ("works on", "fails on", "not available on")
        parts = [f"{word} {where}" for word, where in zip(words, self, strict=True) if where]
        return "; ".join(parts) or "not measured on an affected release"


def state_of(result: CaseResult) -> Hashable:
    return (
        result.verdict,
        tuple(result.failing_repros[:1]),
        result.repro.signature if result.repro else None,
    )


def moved_libraries(
    before: EnvironmentInfo, after: EnvironmentInfo, among: Container[str] = LABELS
) -> list[str]:
    """Describe how Keras and TFP changed, since a fix is often theirs and not TensorFlow's."""
    return [
        f"{label} {before.packages.get(name, 'absent')} to {after.packages.get(name, 'absent')}"
        for name, label in LABELS.items()
        if name != "tensorflow"
        and name in among
        and before.packages.get(name) != after.packages.get(name)
    ]


def split_nightly(documents: Sequence[Document]) -> tuple[list[Document], Document | None]:
    """The releases, and the nightly unless a release has overtaken it. Takes the oldest first."""
    releases = [document for document in documents if document.name != "nightly"]
    if not releases:
        return list(documents), None
    return releases, documents[-1] if documents[-1].name == "nightly" else None


class History:
    def __init__(self, case_id: str, documents: Sequence[Document]) -> None:
        self.releases, nightly = split_nightly(documents)
        recorded = [
            Point(document.environment, document.cases[case_id])
            for document in self.releases
            if case_id in document.cases
        ]
        self.points = [p for p in recorded if p.result.verdict not in SKIPPED_VERDICTS]
        self.blocked = [p for p in recorded if p.result.verdict == "blocked"]
        self.nightly = nightly.cases.get(case_id) if nightly else None

    @cached_property
    def ranges(self) -> list[Range]:
        """Runs of releases with one verdict and one signature."""
        return [self._range(points) for points in self._runs(state_of)]

    @cached_property
    def affected(self) -> list[Range]:
        runs = self._runs(lambda result: result.verdict == "affected")
        return [self._range(points) for points in runs if points[0].result.verdict == "affected"]

    @property
    def transitions(self) -> list[Transition]:
        return [Transition(a.points[-1], b.points[0]) for a, b in itertools.pairwise(self.ranges)]

    @property
    def newest_affected(self) -> Point | None:
        return self.affected[-1].points[-1] if self.affected else None

    @property
    def affects_latest(self) -> bool:
        newest = self.newest_affected
        return newest is not None and newest.environment.name == self.releases[-1].name

    @property
    def outlook(self) -> Direction | None:
        """How the nightly differs from the last release on which the case was measured."""
        if not (self.points and self.nightly):
            return None
        verdicts = self.points[-1].result.verdict, self.nightly.verdict
        if verdicts == ("affected", "unaffected"):
            return "fixed"
        return "regressed" if verdicts == ("unaffected", "affected") else None

    def coverage(self, variant: str) -> Coverage:
        def state(result: CaseResult) -> str | None:
            if result.verdict != "affected" or variant not in result.variants:
                return None
            outcome = result.variants[variant].outcome
            return {"ok": "works", "unsupported": "unavailable"}.get(outcome, "fails")

        labels: dict[str | None, list[str]] = {}
        for points in self._runs(state):
            labels.setdefault(state(points[0].result), []).append(Range(points).label)
        return Coverage(*(", ".join(labels.get(name, [])) for name in Coverage._fields))

    def _runs(self, key: Callable[[CaseResult], Hashable]) -> list[tuple[Point, ...]]:
        return [tuple(run) for _, run in itertools.groupby(self.points, lambda p: key(p.result))]

    def _range(self, points: tuple[Point, ...]) -> Range:
        return Range(points, from_oldest=points[0].environment.name == self.releases[0].name)
