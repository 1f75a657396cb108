"""The five ways to ask TensorFlow for a derivative."""

import functools
import inspect
from typing import Any, Callable, List, NamedTuple, Optional, Sequence, Tuple

import tensorflow as tf

from gradwatch.inside.intercept import shared_work
from gradwatch.inside.intercept.shared_trace import SharedTrace
from gradwatch.shared.numeric.sweep_grid import UNKNOWN_BATCH, UNKNOWN_LENGTHS

Tensors = List[Any]
# A step returns the outputs, and the derivative's tensors (or Nones) for each chosen argument.
Step = Callable[["Operands"], Tuple[Tensors, List[Tensors]]]
_JIT_OPTIONS = [
    name
    for name in ("jit_compile", "experimental_compile")
    if name in inspect.signature(tf.function).parameters
]


class Operands(NamedTuple):
    """A cotangent for each output, and a direction for each input and weight."""

    inputs: Tensors
    cotangents: Tensors
    directions: Tensors


class Modes:
    def __init__(
        self,
        call: Callable[..., Any],
        weights: Tensors,
        autograph: bool,
        variation: str = "",
        may_share: bool = False,
    ) -> None:
        self._call, self._weights, self._autograph = call, weights, autograph
        self._variation, self._may_share = variation, may_share
        self._steps = functools.lru_cache(maxsize=None)(self._make_step)
        self._traces = functools.lru_cache(maxsize=None)(SharedTrace)

    def outputs(self, inputs: Tensors) -> Tensors:
        """Run the call, and return its floating-point outputs as dense tensors."""
        dense = map(_dense, tf.nest.flatten(self._call(*inputs)))
        return [each for each in dense if each.dtype.is_floating or each.dtype.is_complex]

    def step(self, mode: str, chosen: Sequence[int]) -> Optional[Step]:
        """Return a function that differentiates by the chosen arguments in this mode.

        With no argument chosen, it runs just the forward pass. The result is None if this release
        lacks the mode. An unknown mode is a KeyError.
        """
        return self._steps(mode, tuple(chosen))

    def _make_step(self, mode: str, chosen: Sequence[int]) -> Optional[Step]:
        if mode in ("graph", "xla"):
            return self._traced(mode, chosen)
        derive = {"reverse": self._reverse, "forward": self._forward, "second": self._second}[mode]

        def step(operands: Operands) -> Tuple[Tensors, List[Tensors]]:
            return derive(operands, chosen) if chosen else self._forward_pass(operands)

        has_forward_mode = hasattr(getattr(tf, "autodiff", None), "ForwardAccumulator")
        return step if mode != "forward" or has_forward_mode else None

    def _traced(self, mode: str, chosen: Sequence[int]) -> Optional[Step]:
        step = self._steps("reverse", chosen)
        assert step is not None
        if mode == "graph" and self._variation in (UNKNOWN_LENGTHS, UNKNOWN_BATCH):
            return functools.partial(self._with_unknown_lengths, step)
        if self._may_share and shared_work.IS_POSSIBLE:
            trace = self._traces(step)
            run = trace.in_graph if mode == "graph" else trace.under_xla
            return lambda operands: run(operands._replace(directions=[]))
        if mode == "graph":
            return tf.function(step, autograph=self._autograph)  # type: ignore[no-any-return]
        jit = dict.fromkeys(_JIT_OPTIONS[:1], True)
        return tf.function(step, autograph=self._autograph, **jit) if jit else None

    def _with_unknown_lengths(
        self, step: Step, operands: Operands
    ) -> Tuple[Tensors, List[Tensors]]:
        shapes = [each.shape.as_list() for each in operands.inputs]
        if self._variation == UNKNOWN_BATCH:
            shapes[0][0] = None
        else:
            shapes = [[None] * len(shape) for shape in shapes]
        signature = [
            [tf.TensorSpec(shape, each.dtype) for shape, each in zip(shapes, operands.inputs)],
            [tf.TensorSpec([None] * len(c.shape), c.dtype) for c in operands.cotangents],
        ]
        traced = tf.function(
            lambda inputs, cotangents: step(Operands(inputs, cotangents, [])),
            input_signature=signature,
            autograph=self._autograph,
        )
        return traced(operands.inputs, operands.cotangents)  # type: ignore[no-any-return]

    def _forward_pass(self, operands: Operands) -> Tuple[Tensors, List[Tensors]]:
        """Run the call without differentiating it.

        If XLA refuses the weighted sums of `_seeded`, that is no fault of a gradient, so it must
        show in this pass too. They are returned only so that the compiler keeps them.
        """
        outputs = self.outputs(operands.inputs)
        pairs = zip(outputs, operands.cotangents)
        return outputs, [[_seeded(y, c)[0]] for y, c in pairs if not y.shape.is_fully_defined()]

    def _sources(self, operands: Operands, chosen: Sequence[int]) -> Tensors:
        return [[*operands.inputs, *self._weights][index] for index in chosen]

    def _reverse(self, operands: Operands, chosen: Sequence[int]) -> Tuple[Tensors, List[Tensors]]:
        sources = self._sources(operands, chosen)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = self.outputs(operands.inputs)
            targets, cotangents = map(list, zip(*map(_seeded, outputs, operands.cotangents)))
        gradients = tape.gradient(targets, sources, cotangents)
        return outputs, [[None if each is None else _dense(each)] for each in gradients]

    def _second(self, operands: Operands, chosen: Sequence[int]) -> Tuple[Tensors, List[Tensors]]:
        sources = self._sources(operands, chosen)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs, first = self._reverse(operands, chosen)
        present = [(g, operands.directions[i]) for (g,), i in zip(first, chosen) if g is not None]
        if not present:
            return outputs, first
        gradients, directions = map(list, zip(*present))
        second = tape.gradient(gradients, sources, directions)
        return outputs, [[None if each is None else _dense(each)] for each in second]

    def _forward(self, operands: Operands, chosen: Sequence[int]) -> Tuple[Tensors, List[Tensors]]:
        slopes = []
        for index in chosen:
            # The inputs are copied, since a TFP bijector answers known tensors from its cache.
            fresh = operands._replace(inputs=[tf.identity(each) for each in operands.inputs])
            (source,) = self._sources(fresh, [index])
            with tf.autodiff.ForwardAccumulator(source, operands.directions[index]) as accumulator:
                outputs = self.outputs(fresh.inputs)
            slopes.append([accumulator.jvp(output) for output in outputs])
        return outputs, slopes


def _seeded(output: Any, cotangent: Any) -> Tuple[Any, Any]:
    """Return a target for the tape, and its cotangent.

    A graph may refuse a cotangent for an output whose shape it does not know, so such an output is
    weighted and summed to a scalar. So is any output of a call with unknown lengths.
    """
    if not cotangent.shape.is_fully_defined():
        return tf.reduce_sum(output * tf.math.conj(cotangent)), tf.ones([], output.dtype)
    if output.shape.is_fully_defined():
        return output, cotangent
    weights = tf.gather(tf.reshape(cotangent, [-1]), tf.range(tf.size(output)))
    total = tf.reduce_sum(tf.reshape(output, [-1]) * tf.math.conj(weights))
    return total, tf.ones([], output.dtype)


def _dense(value: Any) -> Any:
    if isinstance(value, tf.Tensor):
        return value
    if isinstance(value, tf.SparseTensor):
        return value.values
    return tf.convert_to_tensor(getattr(value, "flat_values", value))
