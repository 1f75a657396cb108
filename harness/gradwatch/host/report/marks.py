"""One character for each cell of a grid, so that no meaning rests on colour."""

from typing import NamedTuple

from gradwatch.host.catalog.case import Variant
from gradwatch.host.results.records import CaseResult


class Mark(NamedTuple):
    state: str
    symbol: str
    meaning: str
    colour: str | None = None


MARKS = {
    mark.state: mark
    for mark in (
        Mark("affected", "x", "affected", "red"),
        Mark("silent", "!", "affected, silently wrong", "magenta"),
        Mark("unaffected", "·", "unaffected", "green"),
        Mark("unsupported", "-", "unsupported"),
        Mark("blocked", "b", "blocked", "yellow"),
        Mark("unexplained", "?", "unexplained", "yellow"),
        Mark("flaky", "f", "flaky", "yellow"),
        Mark("error", "E", "harness error", "yellow"),
        Mark("unmeasured", " ", "not measured"),
    )
}


def mark_of(result: CaseResult | None) -> Mark:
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
