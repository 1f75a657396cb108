"""Gradients that are all zeros, step after step, and the op whose backward step zeroed them."""

from typing import Any, Dict, Iterator, List, NamedTuple, Optional

import numpy as np

from gradwatch.inside.trace.blame import SQUASHING
from gradwatch.inside.trace.records import Op, Value
from gradwatch.inside.why.cause import Asked, Cause, Conclusion, Source
from gradwatch.shared.numeric.outcomes import SYMPTOMS

_EXPLANATIONS = {
    "one_unit": "{} is taken over one unit, so its result is a constant",
    "flat": "{} is flat everywhere",
    "clipped": "every value that reaches {} is outside its range",
    "dead": "no unit of {} is active, for any example",
    "straight": "{} is made of straight pieces, so its second derivative is zero",
    "saturated": "{} is saturated: its inputs are so large that its slope has vanished",
    "underflow": "the backward step of {} underflows in float16",
    "zero_weights": "these weights start at zero, and so does all that could move them",
    "zero_factor": "{} multiplies it by zero",
    "unselected": "{} passes none of it on to the loss",
    "cancelled": "the backward step of {} makes it zero",
}
_SOFTMAXES = ("Softmax", "LogSoftmax", "SoftmaxCrossEntropyWithLogits")
_PRODUCTS = ("Mul", "MatMul", "BatchMatMul", "Conv", "Depthwise", "Einsum", "Square", "RealDiv")
_CHOICES = ("Select", "Max", "Min", "Gather", "Concat", "Pack", "Split", "Strided", "Slice", "TopK")
# A constant that a normalisation or a softmax removes again has no gradient, and needs none.
_BIASES = ("BiasAdd", "Add", "AddV2", "Sub")
# These are faults whatever they hit. The next ones are, if they hit a whole matrix.
_NEVER_RECOVERS = ("one_unit", "flat", "clipped")
_KILLS_A_LAYER = ("dead", "saturated", "straight", "underflow", "zero_weights", "cancelled")
_SOLVED_LOSS = 1e-5
_STREAK = 3
# So many exact zeros in one step are no accident of the point at which it was taken.
_MANY_VALUES = 8


class _Zero(NamedTuple):
    kind: str
    cause: Cause
    # Whether every source of the request got zeros.
    is_total: bool
    # The variable whose being zero is the reason, as with a layer that starts at zero.
    waits_for: Optional[Value]


class _History:
    def __init__(self, source: Source) -> None:
        self.name, self.is_variable = source.name, source.value.is_variable
        self.shape = source.gradient.shape if source.gradient else ()
        self.steps = self.streak = 0
        self.last: Optional[_Zero] = None


class Zeros:
    def __init__(self) -> None:
        self._histories: Dict[Any, _History] = {}
        self._constant_outputs: Dict[Any, Cause] = {}

    def examine(self, asked: Asked) -> None:
        answered = [(i, s, s.gradient) for i, s in enumerate(asked.sources) if s.gradient]
        is_total = all(gradient.zeroer or not gradient.size for _, _, gradient in answered)
        is_solved = all(t.size <= _SOLVED_LOSS and not t.shape for t in asked.op.inputs)
        for index, source, gradient in answered:
            key = source.value if source.value.is_variable else (asked.op.site.caller, index)
            history = self._histories.setdefault(key, _History(source))
            op = None if is_solved else gradient.zeroer
            history.last = None if op is None else _explained(op, is_total)
            history.steps += 1
            history.streak = history.streak + 1 if history.last else 0
        for op in asked.tape.recorded:
            # Keras's cross-entropy goes back to the logits, and so passes a softmax by.
            is_passed_by = op not in asked.ancestry.ops and op.site.declared is not None
            if is_passed_by and _has_one_unit(op) and op.inputs[0] in asked.ancestry:
                explanation = _EXPLANATIONS["one_unit"].format(op.label)
                cause = Cause("zero_gradient", op.place, explanation, op, None, ("one_unit",))
                self._constant_outputs[op.place] = cause

    def conclusions(self) -> Iterator[Conclusion]:
        for cause in self._constant_outputs.values():
            yield Conclusion(cause, "constant predictions", None)
        for history in self._histories.values():
            zero = history.last
            if zero is None or self._constant_outputs or self._will_start_moving(zero):
                continue
            is_persistent = history.streak == history.steps > 1
            if _is_fault(history, zero) or (is_persistent and history.is_variable):
                is_remark = not _is_fault(history, zero)
                yield Conclusion(zero.cause, SYMPTOMS["zero"], history.name, is_remark)

    def _will_start_moving(self, zero: _Zero) -> bool:
        if zero.waits_for is None:
            return False
        awaited = self._histories.get(zero.waits_for)
        return awaited is None or awaited.streak < max(awaited.steps, _STREAK)


def _is_fault(history: _History, zero: _Zero) -> bool:
    is_decisive = zero.kind in _KILLS_A_LAYER and (len(history.shape) > 1 or zero.is_total)
    if history.steps == 1:
        is_large = zero.is_total and np.prod(history.shape) >= _MANY_VALUES
        is_squashed = zero.kind in ("clipped", "dead", "saturated", "straight")
        return zero.kind in ("one_unit", "flat") or bool(is_large and is_squashed)
    if history.streak < history.steps:
        return history.streak >= _STREAK and is_decisive and zero.kind in ("dead", "saturated")
    is_stuck = zero.is_total and history.is_variable and history.steps >= _STREAK
    return zero.kind in _NEVER_RECOVERS or is_decisive or is_stuck


def _explained(op: Op, is_total: bool) -> Optional[_Zero]:
    if op.name in _BIASES and not is_total:
        return None
    kind, waits_for = _kind_of(op), None
    place = op.written.place
    factors = [value for value in op.inputs if value.carries_gradient and not value.size]
    if op.name.startswith(_PRODUCTS) and factors:
        origin = _first_zero(factors[0])
        kind = "zero_factor"
        if origin.held.is_variable:
            kind, waits_for, place = "zero_weights", origin.held, origin.held.origin or place
        elif origin.op is not None and _kind_of(origin.op) in ("dead", "saturated"):
            op = origin.op
            kind, place = _kind_of(op), op.written.place
    op = op.written
    explanation = _EXPLANATIONS[kind].format(op.label)
    cause = Cause("zero_gradient", place, explanation, op, None, (kind,))
    return _Zero(kind, cause, is_total, waits_for)


def _kind_of(op: Op) -> str:
    if _has_one_unit(op):
        return "one_unit"
    if op.name in ("Sign", "Round", "Rint", "Floor", "Ceil"):
        return "flat"
    if op.name == "ClipByValue" or (op.name in ("Minimum", "Maximum") and "clip" in op.label):
        return "clipped"
    if op.name in ("ReluGrad", "Relu6Grad", "LeakyReluGrad"):
        return "straight"
    if op.name in ("Relu", "Relu6"):
        return "dead"
    if op.name in (*SQUASHING, "Exp"):
        return "saturated"
    if op.name.startswith(_CHOICES):
        return "unselected"
    is_half = any(value.dtype.name == "float16" for value in op.inputs)
    return "underflow" if is_half else "cancelled"


def _has_one_unit(op: Op) -> bool:
    return op.name in _SOFTMAXES and bool(op.inputs) and op.inputs[0].shape[-1:] == (1,)


def _first_zero(value: Value) -> Value:
    """The earliest value that this one is zero because of. A dead unit is reason enough."""
    while value.op is not None and value.op.name not in ("Relu", "Relu6"):
        earlier: List[Value] = [v for v in value.op.inputs if v.carries_gradient and not v.size]
        if not earlier:
            break
        value = earlier[0]
    return value
