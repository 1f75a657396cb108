"""Record eager ops, tapes and backward steps as they run."""

import weakref
from collections import deque
from typing import Any, Callable, Deque, Dict, List, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.diagnose.trace import Export, Op, Site, TapeRecord, Value
from gradwatch.diagnose.user_code import BRANCHING_FUNCTIONS, UserCode
from gradwatch.diagnose.zero_fills import note_zeros
from gradwatch.intercept import tf_private
from gradwatch.intercept.patches import Patches

_WRITES = ("AssignAddVariableOp", "AssignSubVariableOp", "ResourceStridedSliceAssign")
_KEPT_WRITES = 64
_KEPT_EXPORTS = 2000
# Memory stays bounded: ops forget their inputs once this many newer generations exist.
_KEPT_GENERATIONS = 3
_OPS_PER_GENERATION = 2000


class Tracer:
    def __init__(self, patches: Patches) -> None:
        self.time = 0
        self.exports: Deque[Export] = deque(maxlen=_KEPT_EXPORTS)
        self.tapes: Any = weakref.WeakKeyDictionary()
        self.user_code = UserCode(patches, self._note_export)
        self.failed_step: Optional[Tuple[BaseException, Op]] = None
        self.ran_functions_eagerly = False
        self._open: List[TapeRecord] = []
        self._backward_of: Optional[Op] = None
        self._function_depth = 0
        self._generations: Deque[List[Op]] = deque()
        # By each living tensor's identity. An attribute would leak on Python 3.11's builds.
        self._values: Dict[int, Tuple[Value, Any]] = {}
        tf_private.report_eager_ops(patches, self._on_op)
        tf_private.wrap_backward_steps(patches, self._on_backward_step)
        tf_private.wrap_custom_gradients(patches, self._on_custom_gradient)
        tf_private.wrap_tape_recording(patches, self._on_tape_start, self._on_tape_stop)
        tf_private.wrap_value_exports(patches, self._on_export)
        tf_private.run_functions_eagerly(patches, self._on_function_call)
        patches.wrap(tf.GradientTape, "watch", self._on_watch)

    def value_of(self, held: Any) -> Optional[Value]:
        """For an eager tensor, a variable of TensorFlow's or Keras's, or indexed slices."""
        if isinstance(held, tf.IndexedSlices):
            held = held.values
        tensor = held if isinstance(held, tf_private.EagerTensor) else getattr(held, "handle", None)
        if not isinstance(tensor, tf_private.EagerTensor):
            return None
        known = self._values.get(id(tensor))
        return known[0] if known else self._mark(tensor, None)

    def age(self) -> None:
        """Called between steps. What ran before the first one is never forgotten."""
        if self._open or (self._generations and len(self._generations[-1]) < _OPS_PER_GENERATION):
            return
        self._generations.append([])
        if len(self._generations) > _KEPT_GENERATIONS:
            for op in self._generations.popleft():
                op.inputs, op.writes = [], []

    def _mark(self, tensor: Any, op: Optional[Op]) -> Value:
        dtype = tensor.dtype
        is_inexact = dtype.is_floating or dtype.is_complex
        is_finite = not is_inexact or bool(np.isfinite(tf_private.peek(tensor)).all())
        value = Value(op, dtype, tf_private.serial_number(tensor), is_finite)
        key, values = id(tensor), self._values
        values[key] = (value, weakref.ref(tensor, lambda _: values.pop(key, None)))
        return value

    def _record(self, name: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> Op:
        self.time += 1
        values = [self.value_of(tensor) or Value(None, tf.bool, 0, True) for tensor in inputs]
        op = Op(name, values, self.user_code.site(), self.time)
        op.forward = self._backward_of
        op.from_gradient |= op.forward is not None
        if self._generations:
            self._generations[-1].append(op)
        numpy_site = self.user_code.numpy_argument_site(op.site)
        for tensor in outputs:
            if isinstance(tensor, tf_private.EagerTensor):
                value = self._mark(tensor, op)
                if numpy_site is not None:
                    self.exports.append(Export(value, numpy_site, self.time))
        return op

    def _on_op(self, name: str, inputs: Any, attrs: Any, outputs: Any) -> None:
        op = self._record(name, inputs, outputs)
        note_zeros(op)
        for tape in self._open:
            tape.ops[id(attrs)] = (attrs, op)
        is_overwrite = name == "AssignVariableOp"
        if is_overwrite or name in _WRITES or name.startswith("ResourceScatter"):
            variable = op.inputs[0]
            # An optimizer's update is no way from one variable to the next loss.
            if op.from_gradient and not self._open:
                return
            op.writes = []
            variable.writes = (op,) if is_overwrite else (*variable.writes[-_KEPT_WRITES:], op)

    def _on_custom_gradient(
        self, original: Any, name: str, outputs: Any, inputs: Any, *rest: Any, **options: Any
    ) -> Any:
        if not tf.executing_eagerly() or not rest:
            return original(name, outputs, inputs, *rest, **options)
        # This replaces the ops inside: a straight-through estimator's rounding cuts nothing.
        op = self._record("CustomGradient", inputs, outputs)
        op.site = op.site._replace(api=f"the custom gradient of {name}")

        def backward(*incoming: Any) -> Any:
            return self._follow(lambda: rest[0](*incoming), op, incoming)

        return original(name, outputs, inputs, backward, *rest[1:], **options)

    def _on_backward_step(
        self, step: Callable[[], Any], name: str, attrs: Any, incoming: Any, unneeded: Any
    ) -> Any:
        for tape in list(self.tapes.values()) if tf.executing_eagerly() else ():
            if id(attrs) in tape.ops and tape.ops[id(attrs)][1].name == name:
                return self._follow(step, tape.ops[id(attrs)][1], incoming, unneeded)
        return step()

    def _follow(
        self, step: Callable[[], Any], op: Op, incoming: Sequence[Any], unneeded: Sequence[int] = ()
    ) -> Any:
        outer, self._backward_of = self._backward_of, op
        try:
            results = step()
        except Exception as error:
            self.failed_step = (error, op)
            raise
        finally:
            self._backward_of = outer
        arriving = [
            value for value in map(self.value_of, incoming) if value and not value.is_finite
        ]
        culprit = next(filter(None, map(culprit_of, arriving)), op)
        for index, gradient in enumerate(
            results if isinstance(results, (list, tuple)) else [results]
        ):
            value = self.value_of(gradient)
            if gradient is None and index not in unneeded:
                op.lost.add(index)
            elif value is not None and not value.is_finite:
                value.culprit = culprit
        return results

    def _on_tape_start(self, original: Any, tape: Any) -> None:
        original(tape)
        if tf.executing_eagerly():
            record = self.tapes.setdefault(tape, TapeRecord(self.user_code.site()))
            record.starts.append(self.time)
            self._open.append(record)

    def _on_tape_stop(self, original: Any, tape: Any) -> None:
        original(tape)
        record = self.tapes.get(tape)
        if record in self._open:
            record.stops.append(self.time)
            self._open.remove(record)

    def _on_watch(self, original: Any, tape: Any, tensor: Any) -> None:
        original(tape, tensor)
        if tape in self.tapes:
            for value in filter(None, map(self.value_of, tf_private.flatten(tensor))):
                self.tapes[tape].watched.setdefault(value, self.time)

    def _on_function_call(self, original: Any, *arguments: Any, **options: Any) -> Any:
        self.ran_functions_eagerly = True
        self._function_depth += 1
        try:
            return original(*arguments, **options)
        finally:
            self._function_depth -= 1

    def _on_export(self, original: Any, tensor: Any) -> Any:
        site = self.user_code.site()
        if BRANCHING_FUNCTIONS.isdisjoint(site.through):
            self._note_export(tensor, site)
        elif self._function_depth and getattr(self.value_of(tensor), "op", None):
            for tape in self._open:
                tape.branched_in_function = True
        return original(tensor)

    def _note_export(self, tensor: Any, site: Site) -> None:
        value = self.value_of(tensor)
        if value is not None:
            self.exports.append(Export(value, site, self.time))


def culprit_of(gradient: Value) -> Optional[Op]:
    """Looks through the sums that the tape makes between backward steps."""
    pending = [gradient]
    while pending:
        value = pending.pop()
        if value.culprit is not None:
            return value.culprit
        if value.op is not None and value.op.forward is None and value.op.from_gradient:
            pending += [earlier for earlier in value.op.inputs if not earlier.is_finite]
    return None
