"""The finite differences, in a call's widest dtype, that every mode and dtype is compared with."""

from typing import Callable, Dict, List, Sequence, Tuple

import numpy as np

from gradwatch.inside.sweep.attempts import Attempts
from gradwatch.inside.sweep.flat_call import FlatCall
from gradwatch.inside.sweep.modes import Step
from gradwatch.shared.numeric.reference import Reference
from gradwatch.shared.numeric.tolerances import DOUBLE, SINGLE, Array, Precision


class Truth:
    def __init__(self, call: FlatCall, attempts: Attempts) -> None:
        self.call, self._attempts = call, attempts
        self._everything = range(len(call.parts))
        sample = attempts.sampler(call, "value", self._step("reverse", ()), [])
        self._values: Callable[[Array], Array] = lambda rows: sample(rows).values
        self._claims = self._derivatives("reverse", self._everything)(call.points)
        # If one argument's gradient raised, all are missing, so each is taken again by itself.
        if len(call.parts) > 1 and np.isnan(self._claims[0]).all():
            alone = [self._derivatives("reverse", [i])(call.points) for i in self._everything]
            self._claims = np.sum(alone, axis=0)
        self.first = self._first_order(call.precision)
        # Some APIs take float64, and compute in float32.
        is_rough = not all(self.first.is_smooth(0, part) for part in self._everything)
        if is_rough and call.precision == DOUBLE:
            self.first = self._first_order(SINGLE)
        self._second: Dict[Tuple[int, ...], Tuple[Reference, List[int]]] = {}

    def second(self, chosen: Sequence[int]) -> Tuple[Reference, List[int]]:
        """Return the reference for second derivatives, and the points where it can be used.

        It takes differences of TensorFlow's gradient, so it holds only where that gradient is
        right.
        """
        key = tuple(chosen)
        if key not in self._second:
            call, gradient = self.call, self._derivatives("reverse", chosen)
            rows = list(range(len(call.points)))
            for part in chosen:
                claims = self._claims[:, call.parts[part]]
                rulings = self.first.judge_gradients(part, claims, rows, self.first.precision)
                rows = [row for row, ruling in zip(rows, rulings) if ruling.outcome == "ok"]
            # A gradient that is wrong at the generic point is wrong near the others too.
            if 0 not in rows:
                self._second[key] = self.first, []
                return self._second[key]
            reference = self._reference(gradient, call.direction, self.first.precision)
            claims = self._derivatives("second", chosen)(call.points)
            for part in chosen:
                reference.screen(part, claims[:, call.parts[part]])
            self._second[key] = reference, rows
        return self._second[key]

    def _first_order(self, precision: Precision) -> Reference:
        reference = self._reference(self._values, self.call.cotangent, precision)
        for index, part in enumerate(self.call.parts):
            reference.screen(index, self._claims[:, part])
        return reference

    def _reference(
        self, function: Callable[[Array], Array], cotangent: Array, precision: Precision
    ) -> Reference:
        call = self.call
        return Reference(function, call.points, call.parts, cotangent, call.direction, precision)

    def _derivatives(self, mode: str, chosen: Sequence[int]) -> Callable[[Array], Array]:
        """Return a function from points to derivatives, with zeros for arguments not chosen."""
        parts = [self.call.parts[index] for index in chosen]
        widths = [part.stop - part.start for part in parts]
        sample = self._attempts.sampler(self.call, mode, self._step(mode, chosen), widths)

        def derivatives(rows: Array) -> Array:
            whole = np.zeros_like(rows)
            for part, found in zip(parts, sample(rows).derivatives):
                whole[:, part] = found if np.iscomplexobj(whole) else found.real
            return whole

        return derivatives

    def _step(self, mode: str, chosen: Sequence[int]) -> Step:
        step = self.call.modes.step(mode, chosen)
        assert step is not None
        return step
