"""What all modes and dtypes of a call are compared with: differences in its widest dtype."""

from typing import Callable, Dict, List, Sequence, Tuple

import numpy as np

from gradwatch.inside.sweep.attempts import Attempts
from gradwatch.inside.sweep.modes import Step
from gradwatch.inside.sweep.subject import Subject
from gradwatch.shared.numeric.reference import Reference
from gradwatch.shared.numeric.tolerances import DOUBLE, SINGLE, Array, Precision


class Truth:
    def __init__(self, subject: Subject, attempts: Attempts) -> None:
        self.subject, self._attempts = subject, attempts
        self._everything = range(len(subject.parts))
        sample = attempts.sampler(subject, "value", self._step("reverse", ()), [])
        self._values: Callable[[Array], Array] = lambda rows: sample(rows).values
        self._claims = self._derivatives("reverse", self._everything)(subject.points)
        # One argument without a gradient must not cost the others their screening.
        if len(subject.parts) > 1 and np.isnan(self._claims[0]).all():
            alone = [self._derivatives("reverse", [i])(subject.points) for i in self._everything]
            self._claims = np.sum(alone, axis=0)
        self.first = self._first_order(subject.precision)
        # Some APIs take float64, and compute in float32.
        is_rough = not all(self.first.is_smooth(0, part) for part in self._everything)
        if is_rough and subject.precision == DOUBLE:
            self.first = self._first_order(SINGLE)
        self._second: Dict[Tuple[int, ...], Tuple[Reference, List[int]]] = {}

    def second(self, chosen: Sequence[int]) -> Tuple[Reference, List[int]]:
        """Differences of the gradient, and the rows at which that gradient is itself right."""
        key = tuple(chosen)
        if key not in self._second:
            subject, gradient = self.subject, self._derivatives("reverse", chosen)
            rows = list(range(len(subject.points)))
            for part in chosen:
                claims = self._claims[:, subject.parts[part]]
                rulings = self.first.judge_gradients(part, claims, rows, self.first.precision)
                rows = [row for row, ruling in zip(rows, rulings) if ruling.outcome == "ok"]
            # A gradient that is wrong at the generic point is wrong near the others too.
            if 0 not in rows:
                self._second[key] = self.first, []
                return self._second[key]
            reference = self._reference(gradient, subject.direction, self.first.precision)
            claims = self._derivatives("second", chosen)(subject.points)
            for part in chosen:
                reference.screen(part, claims[:, subject.parts[part]])
            self._second[key] = reference, rows
        return self._second[key]

    def _first_order(self, precision: Precision) -> Reference:
        reference = self._reference(self._values, self.subject.cotangent, precision)
        for index, part in enumerate(self.subject.parts):
            reference.screen(index, self._claims[:, part])
        return reference

    def _reference(
        self, function: Callable[[Array], Array], cotangent: Array, precision: Precision
    ) -> Reference:
        subject = self.subject
        return Reference(
            function, subject.points, subject.parts, cotangent, subject.direction, precision
        )

    def _derivatives(self, mode: str, chosen: Sequence[int]) -> Callable[[Array], Array]:
        """As whole rows, with zeros for the arguments that are not chosen."""
        parts = [self.subject.parts[index] for index in chosen]
        widths = [part.stop - part.start for part in parts]
        sample = self._attempts.sampler(self.subject, mode, self._step(mode, chosen), widths)

        def derivatives(rows: Array) -> Array:
            whole = np.zeros_like(rows)
            for part, found in zip(parts, sample(rows).derivatives):
                whole[:, part] = found if np.iscomplexobj(whole) else found.real
            return whole

        return derivatives

    def _step(self, mode: str, chosen: Sequence[int]) -> Step:
        step = self.subject.modes.step(mode, chosen)
        assert step is not None
        return step
