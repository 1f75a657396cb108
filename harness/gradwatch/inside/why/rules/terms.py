"""A term of the loss that depends on the sources and gives no gradient, while the others do."""

from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

from gradwatch.inside.trace.paths import Ancestry, deciding_cut
from gradwatch.inside.trace.records import Op, Value
from gradwatch.inside.trace.training import GradientRecord, Trace
from gradwatch.inside.why.cuts import Cuts, detour_at
from gradwatch.inside.why.rule import Diagnosis, Rule, at
from gradwatch.inside.why.rules.partial_cuts import SMOOTH_OPS

_SYMPTOM = "a term of the loss gives no gradient"
# A term that came through NumPy is told from a constant by changing, which takes a second step.
_STEPS_TO_EXAMINE = 2
_SUMS = ("Add", "AddV2", "AddN", "Pack")
_PASSING = ("Mean", "Sum", "Identity", "Cast", "Reshape", "Squeeze", "Neg")
_SCALINGS = ("Mul", "RealDiv", "DivNoNan")


class DeadLossTerm(Rule):
    def __init__(self) -> None:
        self._magnitudes: Dict[Any, float] = {}

    def after_gradient(self, record: GradientRecord, trace: Trace) -> Iterator[Diagnosis]:
        sources = {s.value for s in record.sources if s.gradient and s.value.is_variable}
        if record.number > _STEPS_TO_EXAMINE or not sources:
            return
        terms = [pair for target in record.targets for pair in _terms(target, None)]
        cuts = Cuts(record, trace)
        for index, (term, sum_op) in enumerate(terms):
            if sum_op is None or term.was_target or len(terms) == 1:
                continue
            key = record.site.caller, index
            has_changed = self._magnitudes.setdefault(key, term.magnitude) != term.magnitude
            found = _why_dead(record, cuts, sources, term, sum_op, has_changed)
            # A stop is meant, and the smooth ops have a rule of their own.
            if found is None or (found.op and found.op.name in ("StopGradient", *SMOOTH_OPS)):
                continue
            if _is_part_of_a_formula(record, term, sum_op, found.op):
                continue
            # A number or a running mean that is subtracted is a baseline, and meant to be constant.
            is_baseline = sum_op.name == "Sub" and found.cause in ("detour", "assign")
            note = f"The term joins the loss at {at(sum_op.site.place, found.place)}."
            yield found._replace(note=note).about(None, _SYMPTOM, is_baseline)


def _is_part_of_a_formula(
    record: GradientRecord, term: Value, sum_op: Op, cut: Optional[Op]
) -> bool:
    """A remainder such as `x - floor(x)` has a flat term on purpose, as may a library's sum."""
    if cut is None:
        return False
    is_in_one_function = bool(cut.site.through) and cut.site.through == sum_op.site.through
    if cut.site.place == sum_op.site.place and (
        cut.site.api == sum_op.site.api or is_in_one_function
    ):
        return True
    whole, ancestry = sum_op.inputs[0], Ancestry([term], record.tape)
    return sum_op.name == "Sub" and whole.held in {
        each.held for each in ancestry if each is not term
    }


def _terms(value: Value, sum_op: Optional[Op]) -> Iterator[Tuple[Value, Optional[Op]]]:
    """Yield the terms that the value is a sum of, each with the op that added it."""
    op = value.op
    inputs = [v for v in op.inputs if v.carries_gradient] if op else []
    if op is None or not inputs or value.was_target:
        yield value, sum_op
    elif op.name in _SUMS or (op.name == "Sub" and not value.shape):
        # Adding a bias or a residual is part of the model, and not of the loss.
        if len(value.shape) > 1:
            yield value, sum_op
            return
        for each in inputs:
            yield from _terms(each, op)
    elif op.name in _PASSING:
        yield from _whole_or_parts(value, inputs[0], sum_op)
    elif op.name in _SCALINGS and any(_is_a_number(each) for each in inputs):
        scaled = inputs[1] if _is_a_number(inputs[0]) else inputs[0]
        yield from _whole_or_parts(value, scaled, sum_op)
    else:
        yield value, sum_op


def _whole_or_parts(
    whole: Value, inner: Value, sum_op: Optional[Op]
) -> List[Tuple[Value, Optional[Op]]]:
    parts = list(_terms(inner, sum_op))
    return parts if len(parts) > 1 or inner.was_target else [(whole, sum_op)]


def _is_a_number(value: Value) -> bool:
    while value.op is not None and value.op.name == "Cast" and value.op.inputs:
        value = value.op.inputs[0]
    return not value.shape and (
        value.op is None or value.held.is_variable or not value.carries_gradient
    )


def _why_dead(
    record: GradientRecord,
    cuts: Cuts,
    sources: Set[Value],
    term: Value,
    sum_op: Op,
    has_changed: bool,
) -> Optional[Diagnosis]:
    ancestry = Ancestry([term], record.tape)
    edges = [deciding_cut(ancestry.path_from(value)) for value in ancestry if value in sources]
    if edges:
        return cuts.cut_at(edges[0]) if edges[0] and all(edges) else None
    # A number that came from Python and never changes is a plain constant.
    if has_changed and not term.shape:
        for source in sources:
            export = cuts.detours.carrying(source, {sum_op, *ancestry.ops})
            if export is not None:
                return detour_at(export)
    return None
