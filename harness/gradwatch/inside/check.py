"""`gradwatch.check`: compare a tape's gradients with finite differences."""

import contextlib
import inspect
import math
from collections.abc import Mapping
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept.places import name_of
from gradwatch.inside.intercept.snapshot import Snapshot, restore
from gradwatch.inside.intercept.tensors import to_array
from gradwatch.inside.intercept.tf_private import flatten
from gradwatch.shared.evidence import Evidence
from gradwatch.shared.numeric.differences import random_like
from gradwatch.shared.numeric.sampling import Slopes, is_same
from gradwatch.shared.numeric.tolerances import Array, precision_of, widen

# A function takes the variables and tensors to differentiate by, and returns a flat list of
# outputs.
Function = Callable[[List[Any]], List[Any]]
_REPEATS = 3


class VariableCheck(NamedTuple):
    """`status` is ok, frozen, unused, lost, wrong, nan, random or inconclusive."""

    name: str
    status: str
    detail: str = ""


class CheckResult:
    """The result of `check`, made for `assert gradwatch.check(loss, variables)`.

    It is true if at least one variable was compared and none failed. Its repr says what is wrong.

    Attributes:
        variables: A `VariableCheck` for each variable, in the order given.
        failures: Those among them whose status is not allowed.
        statuses: Each variable's status, by name.
    """

    def __init__(self, variables: List[VariableCheck], passing: Tuple[str, ...]) -> None:
        self.variables = variables
        self.failures = [variable for variable in variables if variable.status not in passing]
        agreeing = sum(variable.status == "ok" for variable in variables)
        self._evidence = Evidence(checked=agreeing, faults=len(self.failures))

    @property
    def statuses(self) -> Dict[str, str]:
        return {variable.name: variable.status for variable in self.variables}

    def __bool__(self) -> bool:
        return self._evidence.is_pass

    def __repr__(self) -> str:
        if self.failures:
            return "\n".join(": ".join(filter(None, failure)) for failure in self.failures)
        others = ", ".join(f"{v.name} is {v.status}" for v in self.variables if v.status != "ok")
        if not self:
            return f"no gradient was compared: {others}"
        agreement = f"gradients agree for {self._evidence.checked} variable(s)"
        return f"{agreement}; not compared: {others}" if others else agreement


def check(
    loss_fn: Callable[..., Any],
    variables: Any,
    *,
    samples: int = 8,
    rtol: Optional[float] = None,
    allow_unused: bool = False,
    order: int = 1,
) -> CheckResult:
    """Compare the gradients that a tape gives for `loss_fn` with finite differences.

    Every variable has its old value afterwards. TensorFloat-32 is off during the check, since its
    rounding would make a right gradient look wrong.

    Args:
        loss_fn: Computes the loss, or any structure of tensors. Tensors among `variables` are
            passed to it as arguments.
        variables: What to differentiate by: a variable or a tensor, or a list or a mapping of them.
        samples: How many entries of each variable to try. A larger variable is also tried along
            one random direction.
        rtol: The relative error that is allowed. The default depends on the narrowest dtype.
        allow_unused: Do not fail a variable that the loss does not depend on.
        order: With 2, the second derivative is checked too.

    Returns:
        A `CheckResult`, which is true if some gradient was compared and none failed.

    Raises:
        ValueError: There is no variable, or `samples`, `rtol` or `order` is out of range.
        TypeError: Something in `variables` is neither a variable nor a tensor, or `loss_fn` does
            not take the tensors. Whatever `loss_fn` raises is passed on.
    """
    named = _named(variables)
    if samples < 1:
        raise ValueError(f"samples is {samples}. Ask for at least 1.")
    if order not in (1, 2):
        raise ValueError(f"order is {order!r}. Ask for 1 or 2.")
    if rtol is not None and not 0 <= rtol < math.inf:
        raise ValueError(f"rtol is {rtol}. Give a finite number from 0, such as 1e-3.")
    function, sources, snapshot = _calling(loss_fn, named), list(named.values()), Snapshot()
    with _without_tensor_float_32(), contextlib.ExitStack() as at_exit:
        at_exit.callback(lambda: restore(snapshot.changed()))
        found = _Derivative(function, sources, snapshot, 1).judge(samples, rtol)
        if order == 2:
            second = _Derivative(_gradient_of(function), sources, snapshot, 2).judge(samples, rtol)
            found = [
                (status, f"in the second derivative, {detail}")
                if first[0] == "ok" and status != "ok"
                else first
                for first, (status, detail) in zip(found, second)
            ]
    checks = [VariableCheck(name, *pair) for name, pair in zip(named, found)]
    return CheckResult(checks, ("ok", "frozen", "unused") if allow_unused else ("ok", "frozen"))


@contextlib.contextmanager
def _without_tensor_float_32() -> Iterator[None]:
    """Recent GPUs round the inputs of float32 matmuls and convolutions to 10 bits by default."""
    config: Any = getattr(getattr(tf, "config", None), "experimental", None)
    # TensorFlow has had the setting since 2.4.
    was_on = getattr(config, "tensor_float_32_execution_enabled", lambda: False)()
    if was_on:
        config.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        if was_on:
            config.enable_tensor_float_32_execution(True)


def _named(variables: Any) -> Dict[str, Any]:
    if isinstance(variables, Mapping):
        named = {str(name): variable for name, variable in variables.items()}
    else:
        named = {}
        is_single = hasattr(variables, "dtype")
        for index, variable in enumerate([variables] if is_single else variables):
            name = name_of(variable, index)
            named[f"{name} ({index})" if name in named else name] = variable
    if not named:
        raise ValueError("There is no variable to check. Build the model first.")
    for name, source in named.items():
        if not hasattr(source, "dtype"):
            raise TypeError(f"{name} is not a variable or a tensor. Use tf.Variable.")
    return {name: v if _is_variable(v) else tf.convert_to_tensor(v) for name, v in named.items()}


def _is_variable(source: Any) -> bool:
    return hasattr(source, "assign")


def _calling(loss_fn: Callable[..., Any], named: Dict[str, Any]) -> Function:
    """Wrap `loss_fn`, which may take either just the tensors or all the sources as arguments."""
    tensors = [i for i, source in enumerate(named.values()) if not _is_variable(source)]
    choices = (tensors, list(range(len(named))))
    passed = next((indices for indices in choices if _takes(loss_fn, len(indices))), None)
    if passed is None and tensors:
        raise TypeError(
            f"{list(named)[tensors[0]]} is not a variable, so it can only be moved as an argument. "
            f"Make the function take {len(tensors)} argument(s), or use tf.Variable."
        )

    def function(sources: List[Any]) -> List[Any]:
        outputs = flatten(loss_fn(*[sources[index] for index in passed or ()]))
        return [tf.convert_to_tensor(getattr(part, "flat_values", part)) for part in outputs]

    return function


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        pass
    return True


def _weighted_gradients(function: Function, sources: List[Any]) -> Tuple[List[Any], Array]:
    """Return the gradients of the randomly weighted outputs, and those weights as one vector.

    Weights of one would hide a gradient that is permuted, and any fault in that of a softmax.
    """
    with tf.GradientTape() as tape:
        tape.watch([source for source in sources if not _is_variable(source)])
        outputs = function(sources)
    random = np.random.RandomState(0)
    weights = [tf.constant(random_like(to_array(output), random)) for output in outputs]
    weights = [tf.cast(w, o.dtype) if _is_inexact(o) else w for w, o in zip(weights, outputs)]
    pairs = [pair for pair in zip(outputs, weights) if _is_inexact(pair[0])]
    if not pairs:
        return [None] * len(sources), _flat(weights)
    targets, cotangents = map(list, zip(*pairs))
    return tape.gradient(targets, sources, cotangents), _flat(weights)


def _gradient_of(function: Function) -> Function:
    def gradient(sources: List[Any]) -> List[Any]:
        found = [g for g in _weighted_gradients(function, sources)[0] if g is not None]
        return [tf.convert_to_tensor(part) for part in found] or [tf.zeros([])]

    return gradient


def _is_inexact(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def _flat(tensors: List[Any]) -> Array:
    return np.concatenate([widen(to_array(tensor)).ravel() for tensor in tensors])


class _Derivative:
    """The tape's derivative of `function`, to be judged against differences of the function."""

    def __init__(self, function: Function, sources: List[Any], saved: Snapshot, order: int) -> None:
        self._function, self._sources, self._order = function, sources, order
        self._gradients, self._cotangent = _weighted_gradients(function, sources)
        # Integer variables hold the state of random generators, and are not restored between calls.
        # Otherwise dropout would repeat its mask, and the loss would not be seen to be random.
        self._side_effects = [pair for pair in saved.changed() if _is_inexact(pair[1])]
        restore(self._side_effects)
        repeats = [self._evaluate(sources) for _ in range(_REPEATS)]
        self._dtypes = [output.dtype.name for output in repeats[0]]
        self._centre, *self._repeats = map(_flat, repeats)

    def judge(self, samples: int, rtol: Optional[float]) -> List[Tuple[str, str]]:
        return [self._judge(index, samples, rtol) for index in range(len(self._sources))]

    def _judge(self, index: int, samples: int, rtol: Optional[float]) -> Tuple[str, str]:
        source, gradient = self._sources[index], self._gradients[index]
        start = to_array(source).copy()
        precision = precision_of(start.dtype.name, *self._dtypes)
        if gradient is None and not getattr(source, "trainable", True):
            return "frozen", ""
        if not np.isfinite(self._centre).all():
            return "nan", f"the loss itself is {self._centre.sum()}"
        if not all(is_same(other, self._centre, precision) for other in self._repeats):
            return "random", "the loss differs between calls; turn off dropout or fix its seed"

        def moved(point: Array) -> Array:
            value, sources = np.asarray(point).astype(start.dtype), list(self._sources)
            if not _is_variable(source):
                sources[index] = tf.constant(value)
                return _flat(self._evaluate(sources))
            source.assign(value)
            try:
                return _flat(self._evaluate(sources))
            finally:
                source.assign(start)

        slopes = Slopes(moved, widen(start), self._centre, self._cotangent, precision)
        if gradient is None and self._order == 1:
            status, detail = "lost", "the gradient is None, though the loss depends on the variable"
        else:
            # A second derivative is None where the first is constant.
            claim = 0 * widen(start) if gradient is None else widen(to_array(gradient))
            if not np.isfinite(claim).all():
                return "nan", "the gradient holds NaN or infinity"
            status, detail = slopes.judge(claim, samples, rtol)
        if status == "flat" and self._order == 2:
            return "ok", ""
        if status in ("lost", "flat") and not slopes.is_moved():
            return "unused", "the loss does not depend on it"
        return "inconclusive" if status == "flat" else status, detail

    def _evaluate(self, sources: List[Any]) -> List[Any]:
        try:
            # An output is copied, since it may be a variable that is about to be restored.
            return [tf.identity(output) for output in self._function(sources)]
        finally:
            restore(self._side_effects)
