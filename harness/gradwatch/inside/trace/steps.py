"""What a training step is, for every command, and when enough of them have been seen.

A step is one batch of `fit`, or else one update of the variables that are trained. Until the first
update, as in a script that only computes gradients, each request from one place counts as a step.
"""

from collections import Counter
from typing import Callable, Dict, Hashable, Iterable, Optional, Sequence, Set

# For a script that accumulates gradients or trains its models in turns, tracing goes on for up to
# this many times the steps that were asked for.
MOST_REQUESTS_PER_STEP = 16


class StepCounter:
    """Variables and models are known by numbers, and places in the script by any key.

    Args:
        limit: How many steps to allow, or None for all.
        is_waiting: Says whether something is still to be seen, which allows more steps.
    """

    def __init__(self, limit: Optional[int], is_waiting: Callable[[], bool]) -> None:
        self.limit, self._is_waiting = limit, is_waiting
        #: The number of the step that is running, counted for the variables that it trains.
        self.current = 0
        self.requests: Dict[Hashable, int] = Counter()
        self._batches: Dict[int, int] = Counter()
        self._updates: Dict[int, int] = Counter()
        self._awaiting_update: Set[int] = set()
        self._latest = 0

    @property
    def count(self) -> int:
        """How many steps have begun."""
        if self._batches or self._updates:
            return self._latest
        return max(self.requests.values(), default=0)

    @property
    def has_updates(self) -> bool:
        return bool(self._updates)

    def begin_batch(self, model: int) -> bool:
        """Count a batch of `fit`. Return False instead if enough steps have been seen."""
        done = self._batches[model]
        if self._is_enough(done, done):
            return False
        self._batches[model] += 1
        self._begin(done + 1)
        return True

    def begin_request(
        self, place: Hashable, variables: Sequence[int], is_in_batch: bool = False
    ) -> bool:
        """Count a request for gradients. Return False instead if enough steps have been seen."""
        if not is_in_batch:
            requests = self.requests[place]
            updates = [self._updates[key] for key in variables if key in self._updates]
            done = min(updates, default=0) if self._updates else requests
            # An inner gradient, as by a model's inputs, may be taken many times in each step.
            if self._is_enough(done, requests if variables or not self._updates else 0):
                return False
            if variables:
                self._begin(1 + min(updates, default=0))
            else:
                self.current = 1 + max(self._updates.values(), default=0)
                if self.limit and requests >= self.limit * MOST_REQUESTS_PER_STEP**2:
                    return False
        self.requests[place] += 1
        return True

    def note_gradients(self, variables: Iterable[int]) -> None:
        """These variables have a gradient, so the next change of each is an update."""
        self._awaiting_update.update(variables)

    def note_update(self, variables: Iterable[int]) -> None:
        for key in self._awaiting_update.intersection(variables):
            self._awaiting_update.discard(key)
            self._updates[key] += 1

    def awaits_update(self, variables: Iterable[int]) -> bool:
        return not self._awaiting_update.isdisjoint(variables)

    def _begin(self, step: int) -> None:
        self.current, self._latest = step, max(self._latest, step)

    def _is_enough(self, steps: int, requests: int) -> bool:
        if self.limit is None:
            return False
        if requests >= self.limit * MOST_REQUESTS_PER_STEP:
            return True
        return steps >= self.limit and not self._is_waiting()
