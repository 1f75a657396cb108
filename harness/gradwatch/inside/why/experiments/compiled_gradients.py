"""Check a doubtful op's backward step under XLA, where the script would have compiled it."""

from typing import Any, Dict, Hashable, NamedTuple, Optional, Sequence, Set

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.places import library_frame
from gradwatch.inside.intercept.tensors import to_array, viewed
from gradwatch.inside.trace.facts.derivatives import DerivativeFacts, Disagreement
from gradwatch.inside.trace.recorder import FactRecorder
from gradwatch.inside.trace.records import Op
from gradwatch.inside.trace.subscriber import OpCall
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.why.experiments.laboratory import Laboratory

_WRONG = 0.05
_CONJUGATING = ("Sqrt", "Rsqrt", "Reciprocal", "Inv")
# These take a root first and limit it afterwards, so a root of 0 gets a gradient of 0.
_LIMITED_ROOTS = {"normalize": "keras:_normalize", "standardization": "per_image_standardization"}


class _Trial(NamedTuple):
    """The input and the incoming gradient to try. `details` choose the row of the cause."""

    value: complex
    incoming: float
    details: Sequence[str] = ()


class CompiledGradients(FactRecorder):
    """Tracing runs a compiled function eagerly, so a tiny copy of a doubtful op is compiled."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer)
        self._pending: Dict[Op, Any] = {}
        self._done: Set[Hashable] = set()

    def op_recorded(self, op: Op, call: OpCall) -> None:
        is_compiled = getattr(self.tracer.fitted_model, "jit_compile", False) is True
        if self.tracer.graphs.mode == "xla" or (is_compiled and self.tracer.is_in_batch):
            trial = None if (op.name, op.place) in self._done else _trial_for(op, call)
            if trial is not None:
                self._pending[op] = trial, call.inputs[0].dtype, call.attrs

    def backward_step_ran(self, op: Op, incoming: Sequence[Any], outgoing: Sequence[Any]) -> None:
        if op in self._pending and (op.name, op.place) not in self._done:
            self._done.add((op.name, op.place))
            with self.tracer.subscriber(Laboratory).experiment():
                self._probe(op, *self._pending.pop(op))

    def _probe(self, op: Op, trial: _Trial, dtype: Any, attrs: Any) -> None:
        found = self.trace.facts(DerivativeFacts).wrong_under_xla
        inputs = [tf.fill([1, 2, 2, 1], tf.constant(trial.value, dtype))]
        if op.name == "ResizeBilinear":
            inputs.append(tf.constant([4, 4]))
        (output,) = tf_private.run_op(op.name, 1, inputs, attrs)

        def gradient(first: Any, result: Any, upstream: Any) -> Any:
            given = [first, *inputs[1:]]
            return tf_private.backward_step(op.name, attrs, given, [result], [upstream], [])[0]

        operands = inputs[0], output, trial.incoming * tf.ones_like(output)
        right = to_array(gradient(*operands)).astype(complex)
        compiled = tf.function(gradient, jit_compile=True, autograph=False)
        try:
            given = to_array(compiled.get_concrete_function(*operands)(*operands)).astype(complex)
        except tf.errors.OpError:
            found.append((op, trial.details, None))
            return
        worst = np.abs(given - right).argmax()
        if not np.allclose(given, right, rtol=_WRONG, equal_nan=True):
            disagreement = Disagreement(complex(given.flat[worst]), complex(right.flat[worst]))
            found.append((op, trial.details, disagreement))


def _trial_for(op: Op, call: OpCall) -> Optional[_Trial]:
    if op.name == "ResizeBilinear":
        return _Trial(1, 1) if op.inputs[0].dtype.endswith("float16") else None
    if op.name not in _CONJUGATING:
        return None
    values = viewed(call.inputs[0])
    if op.inputs[0].dtype.startswith("complex"):
        return _Trial(3 + 4j, 1) if values.imag.any() else None
    if op.name in ("Sqrt", "Rsqrt") and not values.all():
        details = [name for name, within in _LIMITED_ROOTS.items() if library_frame(within)]
        return _Trial(0, 0, details) if details else None
    return None
