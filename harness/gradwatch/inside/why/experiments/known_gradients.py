"""Where an op meets the condition of a known fault, test its gradient on the live TensorFlow."""

import collections
import contextlib
from typing import Any, Counter, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.inside.intercept.listener import Request
from gradwatch.inside.intercept.places import library_frame
from gradwatch.inside.intercept.tensors import viewed
from gradwatch.inside.trace.facts.known_gradients import KnownGradientFacts, SlopePair, TestedCall
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.recorder import FactRecorder
from gradwatch.inside.trace.records import Op, TapeRecord, Value
from gradwatch.inside.trace.subscriber import OpCall
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.trace.training import GradientRecord, Source
from gradwatch.inside.why.experiments.closed_forms import PROBES, REFUSALS
from gradwatch.inside.why.experiments.laboratory import Laboratory
from gradwatch.inside.why.experiments.slopes import slopes_through
from gradwatch.inside.why.suspects import Suspect, suspects_by_op
from gradwatch.shared.numeric.tolerances import Array

# Of one line: how many calls in a step are kept, how many are looked at in all, and how many steps
# are replayed for each place that asks for gradients.
_MOST_KEPT, _MOST_LOOKS, _MOST_TESTS = 8, 256, 2


class _Sighting(NamedTuple):
    """`inputs` are kept only for a suspect that has a closed form."""

    op: Op
    condition: str
    arguments: Dict[int, Value]
    inputs: Sequence[Array]


class KnownGradients(FactRecorder):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer)
        self._suspects = suspects_by_op()
        self._tape: Optional[TapeRecord] = None
        self._sightings: Dict[Tuple[Suspect, Any], List[_Sighting]] = {}
        self._counts: Counter[Any] = collections.Counter()

    def op_recorded(self, op: Op, call: OpCall) -> None:
        if op.name == "Pow" and self.tracer.ops.open_tapes:
            base, exponent = map(viewed, call.inputs)
            if not exponent.all() and ((base == 0) & (exponent == 0)).any():
                self.trace.facts(KnownGradientFacts).zeros_to_the_zero.add(op)
        if op.name not in self._suspects or op.forward or not self.tracer.ops.open_tapes:
            return
        if self.tracer.ops.open_tapes[0] is not self._tape:
            self._tape, self._sightings = self.tracer.ops.open_tapes[0], {}
        for suspect in self._suspects[op.name]:
            key = suspect, op.place
            is_wanted = len(self._sightings.get(key, ())) < _MOST_KEPT
            is_wanted &= self._counts[key] < _MOST_LOOKS
            if is_wanted and (not suspect.within or library_frame(suspect.within)):
                self._counts[key] += 1
                sighting = _sighting(suspect, op, call)
                if sighting is not None:
                    self._sightings.setdefault(key, []).append(sighting)

    def gradients_computed(
        self, request: Request, gradients: List[Any], record: Optional[GradientRecord]
    ) -> List[Any]:
        if record is None or record.is_jacobian:
            return gradients
        for (suspect, place), sightings in list(self._sightings.items()):
            key = suspect, place, record.site.caller
            if self._counts[key] < _MOST_TESTS:
                self._counts[key] += self._test(suspect, sightings, request, record)
        return gradients

    def _test(
        self, suspect: Suspect, seen: List[_Sighting], request: Request, record: GradientRecord
    ) -> bool:
        """Return False if the request does not differentiate what the suspect gets wrong."""
        used = {op.forward for op in record.ancestry.ops}
        if not suspect.is_second_order:
            used |= record.ancestry.ops
        seen = [each for each in seen if each.op in used]
        reached = {
            value: sources_of(value, record)
            for each in seen
            for value in each.arguments.values()
            if value in record.ancestry or suspect.name in PROBES
        }
        moving = [value for value, sources in reached.items() if sources]
        sources = {s.value.serial: s.name for value in moving for s in reached[value]}
        if not moving:
            return False
        first = next(each for each in seen if not {*each.arguments.values()}.isdisjoint(moving))
        slopes: Sequence[SlopePair] = ()
        if suspect.name in PROBES:
            trained = [at for at, value in first.arguments.items() if value in moving]
            # In the laboratory no tape records, and these need one.
            with self.tracer.ops.muted(), contextlib.suppress(*REFUSALS):
                slopes = PROBES[suspect.name](first.inputs, trained)
        else:
            slopes = self._replayed(request, [value.serial for value in moving], list(sources))
        is_half = any(value.dtype.endswith("float16") for value in record.ancestry)
        names = list(sources.values())
        tested = TestedCall(
            suspect.name, first.op, first.condition, names, slopes, is_half, suspect.rounding
        )
        self.trace.facts(KnownGradientFacts).tested.append(tested)
        return True

    def _replayed(
        self, request: Request, tensors: List[int], sources: List[int]
    ) -> Sequence[SlopePair]:
        laboratory = self.tracer.subscriber(Laboratory)
        with laboratory.experiment():
            step = laboratory.step(request, follows_stops=False)
            known = {number for op in step.program.ops for number in (*op.inputs, *op.outputs)}
            tensors, sources = ([n for n in each if n in known] for each in (tensors, sources))
            if tensors and sources:
                return slopes_through(step, tensors, sources)
        return ()


def _sighting(suspect: Suspect, op: Op, call: OpCall) -> Optional[_Sighting]:
    if not any(value.carries_gradient for value in op.inputs):
        return None
    inputs, attrs = list(map(viewed, call.inputs)), call.attrs or ()
    with np.errstate(all="ignore"):
        condition = suspect.condition(inputs, dict(zip(attrs[::2], attrs[1::2])))
    if condition is None:
        return None
    arguments = {
        position: value.held
        for position, value in enumerate(op.inputs)
        if value.carries_gradient and position in (suspect.arguments or [position])
    }
    kept = [np.array(each) for each in inputs] if suspect.name in PROBES else []
    return _Sighting(op, condition, arguments, kept)


def sources_of(value: Value, record: GradientRecord) -> List[Source]:
    """Return the request's sources from which a gradient can reach the value."""
    ancestry = Ancestry([value], record.tape, follows_writes=False)
    found = (source for source in record.sources if source.value in ancestry)
    return [s for s in found if not any(edge.cut for edge in ancestry.path_from(s.value))]
