"""Losses, gradients and weights that are NaN or infinite."""

from collections import Counter
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.facts.known_gradients import KnownGradientFacts
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, Value
from gradwatch.inside.trace.training import GradientRecord, Trace
from gradwatch.inside.why.rule import Diagnosis, Rule, at, diagnose
from gradwatch.shared.causes.row import NON_FINITE
from gradwatch.shared.protocol.findings import CANNOT_TELL

_SELECTIONS = ("Select", "SelectV2")
_SELECTION_REACH = 4
_READS_DATA = ("Iterator", "OptionalGetValue")
# When one of these gives NaN or infinity, an argument is outside its domain. Other ops overflow.
_WITH_A_DOMAIN = {
    **dict.fromkeys(("Log", "Log1p", "Xlogy"), "logarithm"),
    **dict.fromkeys(("RealDiv", "Div", "Reciprocal", "Rsqrt"), "division"),
    **dict.fromkeys(("Sqrt", "Pow", "Acos", "Asin", "Acosh", "Atanh"), "domain"),
    "Mean": "empty",
}
# No healthy model has a weight this large.
_DIVERGED_WEIGHT = 1e4
# A smaller factor on a loss is a weight, and no loss scale.
_SMALLEST_LOSS_SCALE = 128
_OVERFLOWS_AT_ONE_SCALE = 3


class NonFiniteValues(Rule):
    def __init__(self) -> None:
        self._overflows: Dict[Tuple[Any, float], int] = Counter()
        self._has_found = False

    def after_gradient(self, record: GradientRecord, trace: Trace) -> List[Diagnosis]:
        # After a bad update every later step is bad too, and says nothing new.
        if self._has_found and any(v.held.is_variable and not v.is_finite for v in record.ancestry):
            return []
        bad = [(s.name, s.gradient) for s in record.sources if s.gradient]
        bad = [(name, gradient) for name, gradient in bad if not gradient.is_finite]
        loss, scale = _unscaled(record.targets, trace)
        if loss is not None and not loss.is_finite and (bad or not loss.shape):
            cause = _in_forward_pass(record, trace, loss)
            found = [cause.about(name, NON_FINITE) for name, _ in bad]
            found = found or [cause.about(None, "NaN or infinite loss")]
        else:
            ops = [gradient.made_non_finite_by for _, gradient in bad]
            # Once the loss scale has fallen to 1, it cannot be the reason for an overflow.
            is_overflow = scale > 1 and not any(op and op.is_singular for op in ops)
            if bad and is_overflow:
                self._overflows[record.site.caller, scale] += 1
                if self._overflows[record.site.caller, scale] < _OVERFLOWS_AT_ONE_SCALE:
                    return []
            found = [
                _in_backward_pass(record, trace, op, is_overflow).about(name, NON_FINITE)
                for (name, _), op in zip(bad, ops)
            ]
        self._has_found |= bool(found)
        return found

    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        if self._overflows:
            yield diagnose("non_finite", None, "tolerated").about(None, "loss scaling", True)
        if self._has_found:
            return
        for name, variable in trace.non_finite_variables.items():
            if variable.was_trained:
                place = trace.last_optimizer or variable.made_at
                found = diagnose("non_finite", place, "last_update", "diverged")
            else:
                found = diagnose("non_finite", variable.made_at, "statistic", "data")
            yield found.about(name, "NaN or infinite weight")


def _unscaled(targets: Sequence[Value], trace: Trace) -> Tuple[Optional[Value], float]:
    """Return the loss as it was before any loss scaling, and the scale."""
    loss = next((t for t in targets if not t.is_finite), targets[0] if targets else None)
    op = loss.op if loss is not None else None
    if op is not None and op.name == "Mul" and op.inputs:
        plain, factor = op.inputs
        if (factor.magnitude >= _SMALLEST_LOSS_SCALE or trace.scales_losses) and not factor.shape:
            return plain, factor.magnitude
    return loss, 1.0


def _in_forward_pass(record: GradientRecord, trace: Trace, loss: Value) -> Diagnosis:
    user, first = _first_not_finite(loss)
    if user is None:
        return diagnose(CANNOT_TELL, record.site.place, "older_loss")
    if first.held.is_variable:
        place = _update_place(first.held, trace) or first.held.origin
        return diagnose("non_finite", place, "weight", "diverged")
    if first.op is None or first.op.name.startswith(_READS_DATA):
        return _bad_input(record, trace, user, first)
    op = first.op
    read = [v for v in Ancestry(op.inputs, record.tape) if v.op and v.held.is_variable]
    weight = max(read, key=lambda value: value.magnitude, default=None)
    kind = _WITH_A_DOMAIN.get(op.name, "float16" if first.dtype == "float16" else "overflow")
    if weight is not None and weight.magnitude >= _DIVERGED_WEIGHT and kind == "overflow":
        place, largest = _update_place(weight.held, trace), weight.magnitude
        if place is not None:
            note = f"The first op to overflow is {op.label} at {at(op.place, place)}."
            return diagnose("non_finite", place, "diverged", op=op, note=note, largest=largest)
    return diagnose("non_finite", op.written.place, "forward", kind, op=op.written)


def _bad_input(record: GradientRecord, trace: Trace, op: Op, value: Value) -> Diagnosis:
    if value.op is None and not value.shape:
        details = ("too_large", "float16") if value.dtype == "float16" else ("constant",)
        return diagnose("non_finite", op.place, *details, op=op)
    if trace.numpy_warning:
        return diagnose("non_finite", trace.numpy_warning, "data", note="NumPy warned of it here.")
    outermost = op.site.stack[max(len(record.tape.site.stack) - 1, 0) :][:1]
    return diagnose("non_finite", outermost[0].place if outermost else op.place, "data")


def _update_place(variable: Value, trace: Trace) -> Optional[Place]:
    return trace.last_optimizer or (variable.updated_at.place if variable.updated_at else None)


def _in_backward_pass(
    record: GradientRecord, trace: Trace, culprit: Optional[Op], is_scale: bool
) -> Diagnosis:
    if culprit is None:
        return diagnose(CANNOT_TELL, record.site.place, "backward")
    op, note = culprit.written, None
    if is_scale:
        note = f"The first to overflow is the backward step of {op.label} at {at(op.place)}."
        return diagnose("non_finite", record.targets[0].origin, "fixed_scale", op=op, note=note)
    broken = next((_first_not_finite(v)[1].op for v in op.inputs if not v.is_finite), None)
    if broken is not None:
        note = f"Its input is NaN or infinite too, from {broken.label} at {at(broken.place)}."
    details = [*op.site.through]
    if culprit in trace.facts(KnownGradientFacts).zeros_to_the_zero:
        details.append("zero_power")
    if _is_selected_away(record, op):
        details.append("where")
    details += [op.label, op.name, _WITH_A_DOMAIN.get(op.name, "")]
    if any(value.dtype == "float16" for value in op.inputs):
        details.append("float16")
    return diagnose("non_finite", op.place, *details, op=op, note=note)


def _first_not_finite(value: Value) -> Tuple[Optional[Op], Value]:
    """Follow a NaN or an infinity back to its first value, and the op that used or made that."""
    user = value.op
    while value.op is not None:
        earlier = [each for each in value.op.inputs if not each.is_finite]
        if not earlier:
            break
        user, value = value.op, min(earlier, key=lambda each: each.op.time if each.op else 0)
    return user, value


def _is_selected_away(record: GradientRecord, culprit: Op) -> bool:
    """Whether the op's result soon goes into a `tf.where`, which does not stop a NaN gradient."""
    frontier = [
        op for op in record.ancestry.ops if op.name in _SELECTIONS and op.time > culprit.time
    ]
    for _ in range(_SELECTION_REACH):
        frontier = [value.op for op in frontier for value in op.inputs if value.op is not None]
        if culprit in frontier:
            return True
    return False
