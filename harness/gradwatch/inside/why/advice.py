"""Turn a cause into a finding, with the advice and the case that fit it most closely."""

from typing import TYPE_CHECKING, List

from gradwatch.inside.why import cases
from gradwatch.shared.protocol.findings import CANNOT_TELL, Finding

if TYPE_CHECKING:
    from gradwatch.inside.why.cause import Cause

# By cause, or by cause and detail. Where there is none, the case's own tested fix is the advice.
# For each of these, a test follows it and sees the script repaired.
ADVICE = {
    "before_tape": "Run it inside the tape, on every step.",
    "before_tape computed_in_build": "Create the weights in `build`, and compute with them "
    "in `call`.",
    "before_tape inner_gradient": "Take the inner gradient inside the outer tape's `with` block.",
    "after_tape inner_gradient": "Take the inner gradient inside the outer tape's `with` block.",
    "no_derivative": "Use a smooth stand-in on the way to the loss, or a straight-through "
    "estimator.",
    "unregistered_gradient": "Compute the same result with ops that have gradients.",
    "unused": "Use it on the way to the loss. If it is not meant to train, leave it out of "
    "the sources.",
    "unused dropped": "Pass this line's result on, so that it reaches the loss.",
    "derived_source": "Compute the loss from the source itself. Or ask for the gradient of the "
    "whole tensor, and take your part of that.",
    "non_finite logarithm": "Keep the logarithm's argument above zero with tf.clip_by_value, or "
    "compute the loss from logits.",
    "non_finite division": "Add a small epsilon to the divisor, or use tf.math.divide_no_nan.",
    "non_finite domain": "Clip the argument to a range that lies strictly inside the op's domain.",
    "non_finite empty": "The mean of nothing is NaN. Divide the sum by the count with "
    "tf.math.divide_no_nan.",
    "non_finite overflow": "Make the argument smaller, or use a stable form such as "
    "tf.nn.softplus, tf.nn.softmax or tf.reduce_logsumexp.",
    "non_finite float16": "float16 ends at 65504. Use a smaller number, or do this part in "
    "float32.",
    "non_finite constant": "Use a large finite number in place of infinity.",
    "non_finite data": "Drop or fill the values that are not finite before training.",
    "non_finite diverged": "Lower the learning rate, or scale the inputs to about 1.",
    "non_finite fixed_scale": "Use a smaller loss scale, or a dynamic one.",
    "zero_gradient one_unit": "Use a sigmoid for one unit, or give the softmax a unit for "
    "each class.",
    "zero_gradient flat": "Use a smooth stand-in such as tanh, or a straight-through estimator.",
    "zero_gradient clipped": "Scale the values into the range before clipping, or squash them with "
    "a sigmoid.",
    "zero_gradient dead": "Use a leaky ReLU or no activation here, or start the bias at or "
    "above zero.",
    "zero_gradient straight": "Use a smooth activation, such as tanh.",
    "zero_gradient saturated": "Scale the inputs and the initial weights, so that it sees values "
    "near 1.",
    "zero_gradient underflow": "Scale the loss up before the backward pass, as "
    "LossScaleOptimizer does.",
    "zero_gradient zero_weights": "Start the weights at small random values.",
    "zero_gradient zero_factor": "Make that factor other than zero.",
    "zero_gradient cancelled": "Remove this op, or give it more than one value to work on.",
    "untracked variable": "Create it with `self.add_weight`, in a layer of the model.",
    "untracked layer": "Store the layer in an attribute of the model, or in a list there.",
    "frozen": "Set `trainable = True` on what should learn, and then compile.",
    "frozen still": "Make the model around it trainable too, and then compile again.",
    "left_out": "Add it to the sources, and to what the optimizer updates.",
    "no_sources": "Read `trainable_variables` after the model's first call, which builds it.",
    "not_applied": "Zip the gradients with the very list that they were computed for.",
    "not_applied never": "Call `optimizer.apply_gradients(zip(gradients, variables))`.",
    "mixed_up": "Zip the gradients with the very list that they were computed for.",
    "made_anew": "Create it once, in `__init__` or before the loop.",
    "vanishing_update": "Raise the learning rate.",
    "traced_once": "Keep that state in a tf.Variable, so that the graph tests it at every step.",
}


def as_finding(cause: "Cause", symptom: str) -> Finding:
    place, op, keys = cause.place, cause.op, keys_of(cause)
    explaining = cases.explaining_cases()
    case = next((explaining[key] for key in keys if key in explaining), None)
    closest = next((key for key in keys if key in ADVICE or key in explaining), None)
    advice = (
        None if closest is None else ADVICE.get(closest) or cases.workaround(explaining[closest])
    )
    return Finding(
        cause=cause.name,
        file=place.shown_file if place else None,
        line=place.line if place else None,
        source=place.source if place else "",
        op=op.name if op else None,
        variables=[],
        symptom=symptom,
        explanation=("cannot tell: " if cause.name == CANNOT_TELL else "") + cause.explanation,
        note=cause.note,
        case=case,
        workaround=advice,
    )


def keys_of(cause: "Cause") -> List[str]:
    """The closest first. For a NaN, the op says too little: its details name it where it helps."""
    by_op = (cause.op.label, cause.op.name) if cause.op and cause.name != "non_finite" else ()
    return [*(f"{cause.name} {detail}" for detail in (*cause.details, *by_op)), cause.name]
