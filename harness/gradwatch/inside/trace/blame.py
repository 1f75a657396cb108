"""Carry along a backward pass which forward op first made a gradient zero, or not finite."""

from typing import Sequence

from gradwatch.inside.trace.records import Op, Value

SQUASHING = ("Sigmoid", "Tanh", "Softmax", "Softplus", "Elu", "Selu", "Erf")
# A squashing op whose steepest slope in a whole batch is below this has saturated.
_VANISHED = 1e-6


def for_step(op: Op, incoming: Sequence[Value], outgoing: Sequence[Value]) -> None:
    incoming = [value for value in incoming if value.carries_gradient]
    # A step may hand back the very tensor that it got.
    outgoing = [value for value in outgoing if value not in incoming]
    culprit = next((value.culprit for value in incoming if value.culprit), op)
    alive = [value.size for value in incoming if value.size and value.zeroer is None]
    inherited = next((value.zeroer for value in incoming if value.zeroer), None)
    floor = _VANISHED * min(max(alive), 1.0) if alive and op.name in SQUASHING else 0.0
    for value in outgoing:
        if not value.is_finite:
            value.culprit = culprit
        elif not alive:
            value.zeroer = inherited
        elif value.size <= floor:
            value.zeroer = op


def for_sum(op: Op, total: Value) -> None:
    """Between backward steps, the tape adds up what several of them gave to one tensor."""
    parts = [value for value in op.inputs if value.carries_gradient]
    if not parts or not op.from_gradient:
        return
    steps = [value.op.forward for value in parts if value.op and value.op.forward]
    first = min(steps, key=lambda step: step.time, default=None)
    if not total.is_finite:
        total.culprit = next((value.culprit for value in parts if value.culprit), first)
    elif all(value.zeroer or not value.size for value in parts):
        total.zeroer = next((value.zeroer for value in parts if value.zeroer), None)
    elif not total.size:
        total.zeroer = first
