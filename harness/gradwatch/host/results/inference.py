"""Whether a case or an API follows TensorFlow or Keras, and what that implies for another pair.

A result follows Keras if each minor release of Keras gives the same result with every TensorFlow
that it was recorded with. The same holds for TensorFlow the other way round.
"""

import enum
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, Literal

from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.results.store import Stored

Library = Literal["tensorflow", "keras"]
_OTHER: dict[Library, Library] = {"tensorflow": "keras", "keras": "tensorflow"}


class NoState(enum.Enum):
    """Why a record says nothing about a case's or an API's behaviour."""

    NOT_RECORDED = enum.auto()
    UNSUPPORTED = enum.auto()
    BLOCKED = enum.auto()


class PairGrid(Generic[Stored]):
    """One case's or API's records on the pairs of TensorFlow and Keras 3.

    Args:
        records: The oldest TensorFlow first.
        state: Returns what must be equal for two records to agree, or a `NoState`.
    """

    def __init__(self, records: Iterable[Stored], state: Callable[[Stored], Hashable]) -> None:
        states = ((record, state(record)) for record in records)
        self._recorded: list[tuple[Stored, Hashable]] = [
            (record, seen) for record, seen in states if seen is not NoState.NOT_RECORDED
        ]
        self._measured: list[tuple[Stored, Hashable]] = [
            (record, seen) for record, seen in self._recorded if not isinstance(seen, NoState)
        ]

    @property
    def varies(self) -> bool:
        return len({seen for _, seen in self._measured}) > 1

    def agrees_by(self, library: Library) -> bool:
        """Say whether no two records with the same release of `library` differ."""
        return all(len({seen for _, seen in group}) == 1 for group in self._groups(library))

    def follows(self, library: Library) -> bool:
        """Say whether `library` alone decides, whichever recorded release the other one has."""
        others = {record.environment.series(_OTHER[library]) for record, _ in self._measured}
        return self.agrees_by(library) and bool(others) and others == self._compared(library)

    def record_of(self, library: Library, series: str) -> Stored | None:
        """Return the newest record of that release, and a measured one if there is any."""
        for record, _ in reversed(self._recorded + self._measured):
            if record.environment.series(library) == series:
                return record
        return None

    def serving(self, info: EnvironmentInfo) -> Stored | None:
        """Return the record whose result `info` has too, or None if the records do not tell."""
        keras = info.series("keras")
        same_keras = [c for c in self._recorded if c[0].environment.series("keras") == keras]
        for record, _ in same_keras:
            if record.environment.series() == info.series():
                return record
        for library, other in _OTHER.items():
            if self.agrees_by(library) and info.series(other) in self._compared(library):
                for record, _ in reversed(self._measured):
                    if record.environment.series(library) == info.series(library):
                        return record
        # If that TensorFlow ran it with another Keras, then this Keras is what lacks an API.
        is_lacking = {seen for _, seen in same_keras} == {NoState.UNSUPPORTED}
        return same_keras[-1][0] if is_lacking and self._is_measured_on(same_keras[-1][0]) else None

    def _is_measured_on(self, record: Stored) -> bool:
        """Say whether the record's TensorFlow was measured with some other Keras."""
        series = record.environment.series()
        return any(other.environment.series() == series for other, _ in self._measured)

    def _groups(self, library: Library) -> Iterable[list[tuple[Stored, Hashable]]]:
        groups: dict[str, list[tuple[Stored, Hashable]]] = {}
        for record, seen in self._measured:
            groups.setdefault(record.environment.series(library), []).append((record, seen))
        return groups.values()

    def _compared(self, library: Library) -> set[str]:
        """Return the other library's releases that were compared while `library` was held fixed."""
        releases = (
            {record.environment.series(_OTHER[library]) for record, _ in group}
            for group in self._groups(library)
        )
        return {series for compared in releases if len(compared) > 1 for series in compared}
