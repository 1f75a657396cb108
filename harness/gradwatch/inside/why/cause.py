"""What the examiners work from, and what they conclude."""

from typing import Any, List, NamedTuple, Optional, Tuple

from gradwatch.inside.intercept.listener import Request
from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, TapeRecord, Value
from gradwatch.shared.protocol.findings import short_path


class Source(NamedTuple):
    held: Any
    name: str
    value: Value
    gradient: Optional[Value]


class Asked(NamedTuple):
    """A request with its answer. `op` stands for the call, and has the targets as its inputs."""

    request: Request
    op: Op
    tape: TapeRecord
    sources: List[Source]
    ancestry: Ancestry


class Cause(NamedTuple):
    name: str
    place: Optional[Place]
    explanation: str
    op: Optional[Op] = None
    note: Optional[str] = None
    # What picks the advice and the catalogue case, before the op does.
    details: Tuple[str, ...] = ()


class Conclusion(NamedTuple):
    """Where the user's intent cannot be known, it is only a remark."""

    cause: Cause
    symptom: str
    name: Optional[str]
    is_remark: bool = False


def at(place: Optional[Place], seen_from: Optional[Place] = None) -> str:
    if place is None:
        return "an unknown line"
    if seen_from is None or seen_from.file == place.file:
        return f"line {place.line}"
    return f"{short_path(place.shown_file)}:{place.line}"
