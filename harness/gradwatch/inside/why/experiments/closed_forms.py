"""Test the gradients that a replay cannot reach: a random draw's, and a library's custom one."""

import functools
import math
import sys
from typing import Any, Callable, Dict, List, Sequence

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept.tensors import viewed
from gradwatch.inside.trace.facts.known_gradients import SlopePair
from gradwatch.inside.why.suspects import BESSEL_FUNCTIONS
from gradwatch.shared.numeric.tolerances import Array

# This takes the op's inputs, and the positions of those that depend on the weights.
Probe = Callable[[Sequence[Array], Sequence[int]], List[SlopePair]]
REFUSALS = (tf.errors.OpError, LookupError, ValueError, TypeError)
_STEP = 1e-6


def _gradient(function: Callable[[Any], Any], dtype: Any, if_none: float = math.nan) -> float:
    """Return the derivative at 0 of the mean of a function of one number."""
    shift = tf.zeros([], dtype)
    with tf.GradientTape() as tape:
        tape.watch(shift)
        value = tf.reduce_mean(function(shift))
    gradient = tape.gradient(value, shift)
    return if_none if gradient is None else float(viewed(gradient))


def _truncated_normal(inputs: Sequence[Array], trained: Sequence[int]) -> List[SlopePair]:
    """Moving the mean and both bounds together moves each sample as far."""
    mean, deviation, low, high = (each.ravel()[:1] for each in np.broadcast_arrays(*inputs[2:]))
    draw = tf.random.stateless_parameterized_truncated_normal
    given = _gradient(
        lambda by: draw([256, 1], [1, 2], mean + by, deviation, low + by, high + by), mean.dtype
    )
    return [SlopePair(given, 1.0)]


def _betainc(inputs: Sequence[Array], trained: Sequence[int]) -> List[SlopePair]:
    return [_betainc_slope(inputs, position) for position in trained]


def _betainc_slope(inputs: Sequence[Array], position: int) -> SlopePair:
    """The series runs until a whole batch is done, so the whole batch is tried."""

    def moved(arrays: Sequence[Array], by: Any) -> List[Any]:
        return [by + each if index == position else each for index, each in enumerate(arrays)]

    betainc = sys.modules["tensorflow_probability"].math.betainc
    wide = [each.astype(np.float64) for each in np.broadcast_arrays(*inputs)]
    up, down = (viewed(tf.math.betainc(*moved(wide, by))).mean() for by in (_STEP, -_STEP))
    given = _gradient(lambda by: betainc(*moved(inputs, by)), inputs[0].dtype)
    return SlopePair(given, float(up - down) / (2 * _STEP), _STEP)


def _bessel_order(name: str, inputs: Sequence[Array], trained: Sequence[int]) -> List[SlopePair]:
    bessel = getattr(sys.modules["tensorflow_probability"].math, name)
    order, z = (each.astype(np.float64) for each in inputs[:2])
    up, down = (viewed(bessel(order + by, z)).mean() for by in (_STEP, -_STEP))
    given = _gradient(lambda by: bessel(by + order, z), tf.float64, if_none=0.0)
    return [SlopePair(given, float(up - down) / (2 * _STEP), _STEP)]


def _against_float64(
    function: Callable[..., Any], inputs: Sequence[Array], doubt: float
) -> List[SlopePair]:
    """Return the slope by the last input, as it is computed and as it is in float64."""

    def slope(dtype: Any) -> float:
        *others, last = (tf.cast(each, dtype) for each in inputs)
        return _gradient(lambda by: function(*others, last + by), dtype)

    return [SlopePair(slope(inputs[0].dtype), slope(tf.float64), doubt)]


def _student_t_df(inputs: Sequence[Array], trained: Sequence[int]) -> List[SlopePair]:
    """It is tried three scales from loc, where `df` matters more than it does nearer by."""
    student = sys.modules["tensorflow_probability"].distributions.StudentT
    return _against_float64(lambda df: student(df, 0, 1).log_prob(3), [inputs[0].max()], 0.0)


def _tiny_hinge(inputs: Sequence[Array], trained: Sequence[int]) -> List[SlopePair]:
    softplus = sys.modules["tensorflow_probability"].bijectors.Softplus
    return _against_float64(lambda x, c: softplus(hinge_softness=c).forward(x), inputs, 1e-3)


def _silu_beta(inputs: Sequence[Array], trained: Sequence[int]) -> List[SlopePair]:
    features, beta = map(tf.constant, inputs)
    with tf.GradientTape() as tape:
        tape.watch(beta)
        result = tf.nn.silu(features, beta)
    gradient = tape.gradient(result, beta)
    return [] if gradient is None or gradient.shape == beta.shape else [SlopePair(None, 0.0)]


PROBES: Dict[str, Probe] = {
    "truncated_normal": _truncated_normal,
    "betainc": _betainc,
    "silu_beta": _silu_beta,
    "student_t_df": _student_t_df,
    "tiny_hinge": _tiny_hinge,
    **{name: functools.partial(_bessel_order, name) for name in BESSEL_FUNCTIONS},
}
