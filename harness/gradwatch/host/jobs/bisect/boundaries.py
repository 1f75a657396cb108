"""Find where an observation changes along a list of versions. This module builds nothing."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")


class Boundary(NamedTuple):
    """The indices on either side of a change. Items between the two could not be observed."""

    before: int
    after: int


class Search(Generic[Item]):
    """`observe` returns None for an item that cannot be judged, and is asked once for each."""

    def __init__(self, items: Sequence[Item], observe: Callable[[Item], Hashable | None]) -> None:
        self._items, self._observe = items, observe
        self._seen: dict[int, Hashable | None] = {}

    def boundaries(self, samples: int = 2) -> list[Boundary]:
        """Return each change between `samples` evenly spread items, which include both ends.

        A change that is undone again between two samples cannot be seen.
        """
        everything = range(len(self._items))
        first = self._first_usable(everything)
        if first is None:
            return []
        last = self._first_usable(everything[::-1])
        assert last is not None
        anchors = {first, last}
        for step in range(1, samples - 1):
            anchor = self._usable_near(first + (last - first) * step // (samples - 1), first, last)
            anchors.add(first if anchor is None else anchor)
        pairs = itertools.pairwise(sorted(anchors))
        return [boundary for low, high in pairs for boundary in self._narrow(low, high)]

    def _narrow(self, low: int, high: int) -> Iterator[Boundary]:
        if self._at(low) == self._at(high):
            return
        middle = self._usable_near((low + high) // 2, low, high)
        if middle is None:
            yield Boundary(low, high)
        else:
            yield from self._narrow(low, middle)
            yield from self._narrow(middle, high)

    def _usable_near(self, wanted: int, low: int, high: int) -> int | None:
        return self._first_usable(sorted(range(low + 1, high), key=lambda i: abs(i - wanted)))

    def _first_usable(self, indices: Sequence[int]) -> int | None:
        return next((index for index in indices if self._at(index) is not None), None)

    def _at(self, index: int) -> Hashable | None:
        if index not in self._seen:
            self._seen[index] = self._observe(self._items[index])
        return self._seen[index]
