"""A term of the loss that depends on the sources and gives no gradient, while the others do."""

import re
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

from gradwatch.inside.trace.paths import Ancestry, deciding_cut
from gradwatch.inside.trace.records import Op, Value
from gradwatch.inside.why.cause import Asked, Cause, Conclusion, at
from gradwatch.inside.why.lost import Lost, detour_at

SYMPTOM = "a term of the loss gives no gradient"
_SUMS = ("Add", "AddV2", "AddN", "Pack")
_PASSING = ("Mean", "Sum", "Identity", "Cast", "Reshape", "Squeeze", "Neg")
_SCALINGS = ("Mul", "RealDiv", "DivNoNan")
_CONSTANT_ON_PURPOSE = re.compile(r"(?i)baseline|target|offset|\bold|_old|prev|running|moving")


class Terms:
    def __init__(self) -> None:
        self._sizes: Dict[Any, float] = {}

    def examine(self, asked: Asked, lost: Lost) -> Iterator[Conclusion]:
        sources = {s.value for s in asked.sources if s.gradient and s.value.is_variable}
        terms = [pair for target in asked.op.inputs for pair in _terms(target, None)]
        for index, (term, sum_op) in enumerate(terms if len(terms) > 1 and sources else ()):
            if sum_op is None or term.was_target:
                continue
            key = asked.op.site.caller, index
            has_changed = self._sizes.setdefault(key, term.size) != term.size
            cause = _why_dead(asked, lost, sources, term, sum_op, has_changed)
            if cause is None or (cause.op and cause.op.name == "StopGradient"):
                continue
            lines = [place.source for place in (cause.place, sum_op.site.place) if place]
            is_baseline = sum_op.name == "Sub" and cause.name == "detour"
            is_remark = is_baseline or bool(lines and _CONSTANT_ON_PURPOSE.search(_names(lines)))
            note = f"The term joins the loss at {at(sum_op.site.place, cause.place)}."
            yield Conclusion(cause._replace(note=note), SYMPTOM, None, is_remark)


def _names(lines: List[str]) -> str:
    """What the first line assigns to, and what the second reads outside any call."""
    assigned, read = lines[0].partition("=")[0], re.sub(r"\(.*\)|#.*", "", lines[-1])
    return f"{assigned} {read}"


def _terms(value: Value, sum_op: Optional[Op]) -> Iterator[Tuple[Value, Optional[Op]]]:
    """Each with the op that added it."""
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
    asked: Asked, lost: Lost, sources: Set[Value], term: Value, sum_op: Op, has_changed: bool
) -> Optional[Cause]:
    ancestry = Ancestry([term], asked.tape)
    cuts = {v: deciding_cut(ancestry.path_from(v)) for v in ancestry if v.is_variable}
    if any(cuts.get(source, True) is None for source in sources):
        return None
    for variable, cut in cuts.items():
        if variable in sources and cut is not None:
            return lost.cut_at(cut)
    # A number that came from Python and never changes is a plain constant.
    for source in sources if has_changed and not term.shape else ():
        export = lost.detours.carrying(source, {sum_op, *ancestry.ops})
        if export is not None:
            return detour_at(export)
    return None
