"""One character for each cell of a grid, so that no meaning rests on colour."""

from typing import NamedTuple

from gradwatch.host.catalog.case import Variant
from gradwatch.host.results.records import CaseResult


class GridMark(NamedTuple):
    state: str
    symbol: str
    meaning: str
    colour: str | None = None


MARKS = {
    mark.state: mark
    for mark in (
        GridMark("affected", "x", "affected", "red"),
        GridMark("silent", "!", "affected, silently wrong", "magenta"),
        GridMark("unaffected", "·", "unaffected", "green"),
        GridMark("unsupported", "-", "unsupported"),
        GridMark("blocked", "b", "blocked", "yellow"),
        GridMark("unexplained", "?", "unexplained", "yellow"),
        GridMark("flaky", "f", "flaky", "yellow"),
        GridMark("error", "E", "harness error", "yellow"),
        GridMark("unmeasured", " ", "not measured"),
    )
}


def mark_of(result: CaseResult | None) -> GridMark:
    if result is None:
        return MARKS["unmeasured"]
    return MARKS["silent" if result.is_silent else result.verdict]


def role_label(variant: Variant) -> str:
    is_neighbour = variant.role == "repro" and variant.name != "repro"
    return "The same problem" if is_neighbour else ROLE_LABELS[variant.role]


ROLE_LABELS = {
    "repro": "The problem",
    "fix": "Workaround",
    "nonfix": "Does not work",
    "control": "Not the cause",
}
