"""Carry along a backward pass which forward op first made a gradient zero, or not finite."""

from typing import Sequence

from gradwatch.inside.trace.records import Op, Value

SQUASHING = ("Sigmoid", "Tanh", "Softmax", "Softplus", "Elu", "Selu", "Erf")
# A squashing op whose steepest slope in a whole batch is below this has saturated.
_VANISHED = 1e-6


def for_step(op: Op, incoming: Sequence[Value], outgoing: Sequence[Value]) -> None:
    incoming = [value for value in incoming if value.carries_gradient]
    # A gradient function may return the very tensor that it was given.
    outgoing = [value for value in outgoing if value not in incoming]
    culprit = next((value.made_non_finite_by for value in incoming if value.made_non_finite_by), op)
    alive = [
        value.magnitude for value in incoming if value.magnitude and value.made_zero_by is None
    ]
    inherited = next((value.made_zero_by for value in incoming if value.made_zero_by), None)
    floor = _VANISHED * min(max(alive), 1.0) if alive and op.name in SQUASHING else 0.0
    for value in outgoing:
        if not value.is_finite:
            value.made_non_finite_by = culprit
        elif not alive:
            value.made_zero_by = inherited
        elif value.magnitude <= floor:
            value.made_zero_by = op


def for_sum(op: Op, total: Value) -> None:
    """Between gradient functions, the tape adds up the gradients that one tensor was given."""
    parts = [value for value in op.inputs if value.carries_gradient]
    if not parts or not op.from_gradient:
        return
    steps = [value.op.forward for value in parts if value.op and value.op.forward]
    first = min(steps, key=lambda step: step.time, default=None)
    if not total.is_finite:
        total.made_non_finite_by = next(
            (value.made_non_finite_by for value in parts if value.made_non_finite_by), first
        )
    elif all(value.made_zero_by or not value.magnitude for value in parts):
        total.made_zero_by = next(
            (value.made_zero_by for value in parts if value.made_zero_by), None
        )
    elif not total.magnitude:
        total.made_zero_by = first
