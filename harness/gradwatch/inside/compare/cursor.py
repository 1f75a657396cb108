"""The new side's place in the old side's log."""

from typing import Dict, Iterator, List, Optional, Sequence, Set, Tuple

from gradwatch.shared.training_log import (
    APPLIED,
    ASKED,
    OPENED,
    LogEvent,
    LoggedGradient,
    TrainingLog,
)


class Cursor:
    """Within a round, gradients and updates are found by their variable, and not by their order."""

    def __init__(self, log: TrainingLog) -> None:
        self._events = log.events
        self._start = 0
        # Each variable's file, as of the start of the round or its first use.
        self.values: Dict[int, str] = {}
        self._used: Set[Tuple[int, Optional[int]]] = set()
        for event in reversed(self._events):
            self.values.update((int(number), file) for number, file in event.values.items())

    @property
    def has_steps_left(self) -> bool:
        return any(event.kind == ASKED for event in self._events[self._start :])

    def next_round(self) -> List[LogEvent]:
        """Move on, and return the events of the round that is left behind."""
        passed = [event for _, event in self._round()]
        self._start += len(passed)
        passed += self._events[self._start : self._start + 1]
        self._start += 1
        for event in passed:
            self.values.update((int(number), file) for number, file in event.values.items())
        return passed

    def remaining(self) -> List[LogEvent]:
        return self._events[self._start :]

    def request_for(self, numbers: Sequence[int], is_by_tensors: bool) -> Optional[LogEvent]:
        """The first that has a gradient left for one of these variables, or else the next alike."""
        asked = [(index, event) for index, event in self._round() if event.kind == ASKED]
        for index, event in asked:
            if any(
                (index, g.variable) not in self._used
                for g in event.gradients
                if g.variable in numbers
            ):
                self._used.add((index, None))
                return event
        for index, event in asked:
            has_only_tensors = {gradient.variable for gradient in event.gradients} == {None}
            if (index, None) not in self._used and has_only_tensors == is_by_tensors:
                self._used.add((index, None))
                return event
        return None

    def gradient_of(self, number: int) -> Optional[LoggedGradient]:
        for index, event in self._round():
            for gradient in event.gradients:
                if gradient.variable == number and (index, number) not in self._used:
                    self._used.add((index, number))
                    return gradient
        return None

    def update_of(self, number: int) -> Optional[str]:
        for index, event in self._round():
            is_left = (index, number) not in self._used
            if event.kind == APPLIED and str(number) in event.values and is_left:
                self._used.add((index, number))
                return event.values[str(number)]
        return None

    def _round(self) -> Iterator[Tuple[int, LogEvent]]:
        for index in range(self._start, len(self._events)):
            if self._events[index].kind == OPENED:
                return
            yield index, self._events[index]
