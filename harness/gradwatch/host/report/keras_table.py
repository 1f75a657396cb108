"""The grid of cases by release of Keras, which the report and the site both show."""

from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import Version

from gradwatch.host.report.marks import GridMark, mark_of
from gradwatch.host.results.case_history import CaseHistory
from gradwatch.host.results.history import KERAS_PREFIX
from gradwatch.host.results.records import CaseResult


class KerasTable(NamedTuple):
    """`rows` have a mark for each of `releases`. `with_both` are the cases that no row can show."""

    releases: list[str]
    rows: list[tuple[CaseHistory, list[GridMark]]]
    with_both: list[CaseHistory]


def keras_table(histories: Sequence[CaseHistory]) -> KerasTable:
    results = [(history, by_keras(history)) for history in histories if history.by_keras]
    releases = sorted({name for _, each in results for name in each}, key=Version)
    rows = [(history, [mark_of(each.get(name)) for name in releases]) for history, each in results]
    return KerasTable(releases, rows, [each for each in histories if each.with_other_keras])


def by_keras(history: CaseHistory) -> dict[str, CaseResult]:
    """Return a case's result on each minor release of Keras 3, if Keras alone decides it."""
    return {
        document.name.removeprefix(KERAS_PREFIX): document.cases[history.case.id]
        for document in history.deciding.releases
        if document.name.startswith(KERAS_PREFIX)
    }
