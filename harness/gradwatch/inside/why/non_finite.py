"""Name the cause of a loss or a gradient that is NaN or infinite."""

from typing import Dict, List, Optional, Sequence, Tuple

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, Value
from gradwatch.inside.why.cause import Asked, Cause, Conclusion, at
from gradwatch.shared.numeric.outcomes import SYMPTOMS
from gradwatch.shared.protocol.findings import CANNOT_TELL

BAD_LOSS = "NaN or infinite loss"
_SELECTIONS = ("Select", "SelectV2")
_SELECTION_REACH = 4
_READS_DATA = ("Iterator", "OptionalGetValue")
# Where these give no number, an argument is outside their domain. Other ops have overflowed.
_WITH_A_DOMAIN = {
    **dict.fromkeys(("Log", "Log1p", "Xlogy"), "logarithm"),
    **dict.fromkeys(("RealDiv", "Div", "Reciprocal", "Rsqrt"), "division"),
    **dict.fromkeys(("Sqrt", "Pow", "Acos", "Asin", "Acosh", "Atanh"), "domain"),
    "Mean": "empty",
}
# No healthy model has a weight this large.
_DIVERGED_WEIGHT = 1e4
# A loss that is multiplied by less than this is weighted, and not scaled.
_SMALLEST_LOSS_SCALE = 128
_OVERFLOWS_AT_ONE_SCALE = 3


class NonFinite:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._overflows: Dict[Tuple[Tuple[Place, ...], float], int] = {}
        self._has_found = False
        #: Steps at which a scaled gradient overflowed, as it does until the scale has fallen.
        self.tolerated = 0

    def examine(self, asked: Asked) -> List[Conclusion]:
        bad = [s for s in asked.sources if s.gradient is not None and not s.gradient.is_finite]
        # After a bad update every later step is bad too, and says nothing new.
        if self._has_found and any(v.held.is_variable and not v.is_finite for v in asked.ancestry):
            return []
        loss, scale = self._unscaled(asked.op.inputs)
        if loss is not None and not loss.is_finite and (bad or not loss.shape):
            cause = self._forward(asked, loss)
            names: Sequence[Optional[str]] = [source.name for source in bad] or [None]
            symptom = SYMPTOMS["nan"] if bad else BAD_LOSS
            found = [Conclusion(cause, symptom, name) for name in names]
        else:
            culprits = [source.gradient.culprit for source in bad if source.gradient]
            # A scale that has fallen to 1 has nothing left to give.
            is_overflow = (scale or 0) > 1 and not any(op and op.is_singular for op in culprits)
            if bad and scale is not None and is_overflow and self._may_recover(asked, scale):
                return []
            found = [
                Conclusion(self._backward(asked, op, is_overflow), SYMPTOMS["nan"], source.name)
                for source, op in zip(bad, culprits)
            ]
        self._has_found |= bool(found)
        return found

    def _unscaled(self, targets: List[Value]) -> Tuple[Optional[Value], Optional[float]]:
        """The loss, and the factor if it was scaled."""
        loss = next((t for t in targets if not t.is_finite), targets[0] if targets else None)
        op = loss.op if loss is not None else None
        if op is not None and op.name == "Mul" and op.inputs:
            plain, factor = op.inputs
            is_large = factor.size >= _SMALLEST_LOSS_SCALE or self._parts.scales_losses
            if is_large and not factor.shape:
                return plain, factor.size
        return loss, None

    def _may_recover(self, asked: Asked, scale: float) -> bool:
        key = asked.op.site.caller, scale
        self._overflows[key] = self._overflows.get(key, 0) + 1
        self.tolerated += 1
        return self._overflows[key] < _OVERFLOWS_AT_ONE_SCALE

    def _forward(self, asked: Asked, loss: Value) -> Cause:
        op, first = _first_not_finite(loss)
        if op is None:
            return Cause(CANNOT_TELL, asked.op.site.place, "the loss was made before tracing")
        held = first.held
        if held.is_variable:
            return self._bad_weight(held)
        if first.op is None or first.op.name.startswith(_READS_DATA):
            return self._bad_input(asked, op, first)
        op = first.op
        read = [v for v in Ancestry(op.inputs, asked.tape) if v.op and v.held.is_variable]
        weight = max(read, key=lambda value: value.size, default=None)
        kind = _WITH_A_DOMAIN.get(op.name, "float16" if _is_half(first) else "overflow")
        if weight is not None and weight.size >= _DIVERGED_WEIGHT and kind == "overflow":
            explanation = f"training diverged, and a weight reached {weight.size:.1e}"
            place = self._update_place(weight.held)
            if place is not None:
                note = f"The first to overflow is {op.label} at {at(op.place, place)}."
                return Cause("non_finite", place, explanation, op, note, ("diverged",))
        op = op.written
        explanation = f"in the forward pass, {op.label} is the first that is not finite"
        return Cause("non_finite", op.place, explanation, op, None, (kind,))

    def _bad_weight(self, variable: Value) -> Cause:
        place = self._update_place(variable) or variable.origin
        explanation = "a weight is not finite, though no gradient before it was seen to be"
        return Cause("non_finite", place, explanation, None, None, ("diverged",))

    def _bad_input(self, asked: Asked, op: Op, value: Value) -> Cause:
        if value.op is None and _is_half(value) and not value.shape:
            explanation = f"in the forward pass, {op.label} got a number too large for float16"
            return Cause("non_finite", op.place, explanation, op, None, ("float16",))
        if value.op is None and not value.shape:
            explanation = f"in the forward pass, {op.label} got a constant that is not finite"
            return Cause("non_finite", op.place, explanation, op, None, ("constant",))
        explanation = "the data is not finite before the forward pass begins"
        warned = self._parts.numpy_warning
        outermost = op.site.stack[max(len(asked.tape.site.stack) - 1, 0) :][:1]
        place = warned or (outermost[0].place if outermost else op.place)
        note = "NumPy warned of it here." if warned else None
        return Cause("non_finite", place, explanation, None, note, ("data",))

    def _update_place(self, variable: Value) -> Optional[Place]:
        return self._parts.last_optimizer or (variable.update.place if variable.update else None)

    def _backward(self, asked: Asked, culprit: Optional[Op], is_overflow: bool) -> Cause:
        if culprit is None:
            return Cause(CANNOT_TELL, asked.op.site.place, "no single backward step went wrong")
        op = culprit.written
        if is_overflow:
            explanation = "the scaled gradient overflows at every step, and the scale never falls"
            where = f"The first to overflow is the backward step of {op.label} at {at(op.place)}."
            place = asked.op.inputs[0].origin
            return Cause("non_finite", place, explanation, op, where, ("fixed_scale",))
        broken = [_first_not_finite(value)[1].op for value in op.inputs if not value.is_finite]
        note = None
        if broken and broken[0] is not None:
            first = broken[0]
            note = (
                f"The forward value is not finite either, from {first.label} at {at(first.place)}."
            )
        details = ["where"] if _is_selected_away(asked, op) else []
        details += [op.label, op.name, _WITH_A_DOMAIN.get(op.name, "")]
        details += ["float16"] * any(map(_is_half, op.inputs))
        explanation = f"the backward step of {op.label} is the first that is not finite"
        return Cause("non_finite", op.place, explanation, op, note, tuple(details))


def _first_not_finite(value: Value) -> Tuple[Optional[Op], Value]:
    """The earliest value that this one got it from, and the op that used or made that one."""
    user = value.op
    while value.op is not None:
        earlier = [each for each in value.op.inputs if not each.is_finite]
        if not earlier:
            break
        user, value = value.op, min(earlier, key=lambda each: each.op.time if each.op else 0)
    return user, value


def _is_half(value: Value) -> bool:
    return bool(value.dtype.name == "float16")


def _is_selected_away(asked: Asked, culprit: Op) -> bool:
    frontier = [
        op for op in asked.ancestry.ops if op.name in _SELECTIONS and op.time > culprit.time
    ]
    for _ in range(_SELECTION_REACH):
        frontier = [value.op for op in frontier for value in op.inputs if value.op is not None]
        if culprit in frontier:
            return True
    return False
