"""The state of each upstream report, with the day on which it was read."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from gradwatch.host.errors import UsageError
from gradwatch.host.files import DATA_LIMIT, read_text, write_atomically

UPSTREAM_FORMAT = 1
_WORDS = {
    "not_planned": "closed as not planned",
    "duplicate": "closed as a duplicate",
    "not_merged": "closed without merging",
    "deleted": "deleted or made private",
}


class ReportState(msgspec.Struct, frozen=True):
    """An `archive` is a stored copy of the page, which may be older than the day it was read."""

    state: Literal["open", "closed", "merged", "deleted"]
    read: datetime.date
    source: Literal["github", "archive"] = "github"
    # Set only for a report that was closed without a fix.
    reason: Literal["not_planned", "duplicate", "not_merged"] | msgspec.UnsetType = msgspec.UNSET

    @property
    def claims_a_fix(self) -> bool:
        return self.state in ("closed", "merged") and not self.reason

    def __str__(self) -> str:
        origin = "an archived copy, read" if self.source == "archive" else "GitHub,"
        return f"{_WORDS.get(self.reason or self.state, self.state)} ({origin} {self.read})"


class _States(msgspec.Struct):
    format: int
    reports: dict[str, ReportState]


def read_states(path: Path) -> dict[str, ReportState]:
    if not path.exists():
        return {}
    try:
        stored = msgspec.json.decode(read_text(path, DATA_LIMIT), type=_States)
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is damaged: {error}. Restore it, or delete it.") from None
    if stored.format > UPSTREAM_FORMAT:
        raise UsageError(f"{path} has format {stored.format}. Upgrade gradwatch.")
    return stored.reports


def write_states(path: Path, states: Mapping[str, ReportState]) -> None:
    """Write one line for each report, so that a change reads well in a diff."""
    lines = (msgspec.json.encode({url: state})[1:-1] for url, state in sorted(states.items()))
    text = b'{"format":%d,"reports":{\n%s\n}}\n' % (UPSTREAM_FORMAT, b",\n".join(lines))
    write_atomically(path, text)
