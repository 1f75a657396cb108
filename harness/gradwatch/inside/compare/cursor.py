"""The new side's position in the old side's log."""

from typing import Dict, Iterator, List, Optional, Sequence, Set, Tuple

from gradwatch.inside.compare.matching import FollowedVariable
from gradwatch.shared.training_log import (
    GRADIENTS,
    ROUND,
    UPDATE,
    LogEvent,
    LoggedGradient,
    TrainingLog,
)


class LogCursor:
    """Within a round, gradients and updates are found by their variable, and not by their order."""

    def __init__(self, log: TrainingLog) -> None:
        self._events, self._start = log.events, 0
        #: Each variable's file as of the start of this round, or else as of its first use.
        self.values: Dict[int, str] = {}
        # These pair an event's index with a variable's number, or with None for the whole event.
        self._used: Set[Tuple[int, Optional[int]]] = set()
        for event in reversed(self._events):
            self.values.update((int(number), file) for number, file in event.values.items())

    def next_gradients(self) -> Optional[LogEvent]:
        return next((each for each in self._events[self._start :] if each.kind == GRADIENTS), None)

    def next_round(self) -> List[LogEvent]:
        """Move on to the next round, and return the gradients of the round that has ended."""
        end = self._start + len(list(self._round())) + 1
        passed, self._start = self._events[self._start : end], end
        for event in passed:
            self.values.update((int(number), file) for number, file in event.values.items())
        return [event for event in passed if event.kind == GRADIENTS]

    def gradients_for(
        self, sources: Sequence[Optional[FollowedVariable]]
    ) -> Tuple[Optional[LogEvent], List[Optional[LoggedGradient]]]:
        """Return the old side's request for these sources, and its gradient for each of them.

        A source that is a tensor is given as None, and is matched by its position.
        """
        event = self._request_for(sources)
        gradients: List[Optional[LoggedGradient]] = []
        for position, source in enumerate(sources):
            if source is not None:
                gradients.append(self._gradient_of(source.number))
            else:
                there = event.gradients[position : position + 1] if event else []
                gradients.append(there[0] if there and there[0].variable is None else None)
        return event, gradients

    def update_of(self, number: Optional[int]) -> Optional[str]:
        for index, event in self._round():
            if event.kind == UPDATE and str(number) in event.values and self._take(index, number):
                return event.values[str(number)]
        return None

    def _request_for(self, sources: Sequence[Optional[FollowedVariable]]) -> Optional[LogEvent]:
        """Prefer a request with an unused gradient for one of the variables, else take the next."""
        numbers = {source.number for source in sources if source is not None} - {None}
        requests = [(index, event) for index, event in self._round() if event.kind == GRADIENTS]
        for index, event in requests:
            common = numbers & {gradient.variable for gradient in event.gradients}
            if any((index, number) not in self._used for number in common):
                self._take(index, None)
                return event
        is_by_tensors = bool(sources) and not any(sources)
        for index, event in requests:
            has_only_tensors = {gradient.variable for gradient in event.gradients} == {None}
            if has_only_tensors == is_by_tensors and self._take(index, None):
                return event
        return None

    def _gradient_of(self, number: Optional[int]) -> Optional[LoggedGradient]:
        for index, event in self._round():
            for gradient in event.gradients:
                if number is not None and gradient.variable == number and self._take(index, number):
                    return gradient
        return None

    def _take(self, index: int, number: Optional[int]) -> bool:
        is_unused = (index, number) not in self._used
        self._used.add((index, number))
        return is_unused

    def _round(self) -> Iterator[Tuple[int, LogEvent]]:
        for index in range(self._start, len(self._events)):
            if self._events[index].kind == ROUND:
                return
            yield index, self._events[index]
