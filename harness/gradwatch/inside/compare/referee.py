"""Run a step's ops again, to tell rounding from a fault, and the right gradient from the wrong."""

import math
from typing import Any, Dict, Iterable, List, Optional, Sequence

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.program import Instruction, Program, run_instruction
from gradwatch.inside.compare.variables import as_tensor
from gradwatch.inside.intercept import tf_private
from gradwatch.shared.numeric import differences
from gradwatch.shared.numeric.agreement import computable, gap_between, relative_tolerance
from gradwatch.shared.numeric.tolerances import DOUBLE, Array, Precision, size_of, widen

KINKED_OPS = ("Relu", "Relu6", "LeakyRelu", "Selu", "Abs", "MaxPool")
# A claim this near the truth, as a share of the distance between the two claims, is the right one.
_NEARER = 0.1
# How many roundings a value may have gathered when it reaches a kink.
_ROUNDINGS_AT_A_KINK = 4


def right_one(
    program: Program,
    targets: Sequence[Any],
    source: int,
    point: Array,
    claims: Sequence[Array],
    precision: Precision,
) -> Optional[int]:
    """Which of two gradients finite differences confirm, along the way in which they differ."""
    one, other = (widen(np.asarray(claim)).reshape(point.shape) for claim in claims)
    is_finite = np.isfinite(one) & np.isfinite(other)
    with np.errstate(invalid="ignore"):
        direction = one - other if is_finite.all() else 1.0 - is_finite
    direction = np.asarray(direction / (np.linalg.norm(direction) or 1.0))
    slopes = [differences.dot(np.where(direction != 0, g, 0), direction) for g in (one, other)]
    # In float64 where the kernels allow it, since float32 seldom resolves a slope.
    for widely in (True, False):
        try:
            truth = _slope(program, targets, source, point, direction, precision, widely)
        except (tf.errors.OpError, KeyError):
            continue
        if truth is None:
            return None
        apart = abs(slopes[0] - slopes[1])
        slack = _NEARER * apart if math.isfinite(apart) else 0.01 * size_of(np.array(slopes))
        confirmed = [side for side, slope in enumerate(slopes) if truth.admits(slope, slack)]
        return confirmed[0] if len(confirmed) == 1 else None
    return None


def _slope(
    program: Program,
    targets: Sequence[Any],
    source: int,
    point: Array,
    direction: Array,
    precision: Precision,
    widely: bool,
) -> Optional[differences.Estimate]:
    wanted = [tf_private.serial_number(target) for target in targets]

    def total(tensors: Iterable[Any]) -> Array:
        return np.array([sum(widen(tf_private.peek(each)).real.sum() for each in tensors)])

    def function(points: List[Array]) -> List[Array]:
        runs = (program.run(wanted, (source, np.asarray(each)), widely) for each in points)
        return [total(values[number] for number in wanted) for values in runs]

    # A variable that was written since, for one, makes this another function.
    gap = gap_between(function([widen(point)])[0], total(targets))
    if not gap.is_within(relative_tolerance(precision), precision.atol):
        return None
    found = differences.derivatives(
        function, widen(point), [direction], DOUBLE if widely else precision
    )
    return found[0] if found else None


def entries_at_kinks(program: Program, outputs: Sequence[int], epsilon: float) -> Dict[int, int]:
    """For each of these outputs of `KINKED_OPS`, how many entries rounding could tip over."""
    try:
        values = program.run(outputs)
    except (tf.errors.OpError, KeyError):
        return {}
    steps = (step for step in program.instructions if step.outputs[:1] and step.op in KINKED_OPS)
    return {
        step.outputs[0]: _near_kink(step, values[step.inputs[0]], values[step.outputs[0]], epsilon)
        for step in steps
        if step.outputs[0] in outputs
    }


def _near_kink(step: Instruction, argument: Any, result: Any, epsilon: float) -> int:
    array = computable(tf_private.peek(argument))
    band = _ROUNDINGS_AT_A_KINK * epsilon * math.sqrt(np.mean(np.abs(array) ** 2))
    if step.op != "MaxPool":
        distance = np.abs(array)
        distance = np.minimum(distance, np.abs(array - 6)) if step.op == "Relu6" else distance
        return int(((distance > 0) & (distance < band)).sum())
    best = computable(tf_private.peek(result))
    routing = [argument, result, as_tensor(np.ones_like(best), result.dtype)]
    (chosen,) = run_instruction(step._replace(op="MaxPoolGrad"), routing)
    others = np.where(computable(tf_private.peek(chosen)) > 0, -np.inf, array)
    (second,) = run_instruction(step, [as_tensor(others, argument.dtype)])
    lead = best - computable(tf_private.peek(second))
    return int(((lead > 0) & (lead < band)).sum())
