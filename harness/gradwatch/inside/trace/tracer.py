"""Record eager ops, tapes and backward steps as they run."""

import contextlib
import weakref
from collections import deque
from types import FrameType
from typing import Any, Callable, Deque, Dict, Iterator, List, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.listener import Action, OpListener, Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.trace import blame
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.trace.records import Export, Op, Site, TapeRecord, Value
from gradwatch.inside.trace.user_code import BRANCHING_FUNCTIONS, UserCode

_WRITES = ("AssignAddVariableOp", "AssignSubVariableOp", "ResourceStridedSliceAssign")
_UPDATES = ("ResourceScatter", "ResourceApply", "ResourceSparseApply")
_KEPT_WRITES = 64
_KEPT_EXPORTS = 2000
# Memory stays bounded: ops forget their inputs once this many newer generations exist.
_KEPT_GENERATIONS = 3
_OPS_PER_GENERATION = 2000
# The smallest normal float16.
_TINY = 2.0**-14


class Tracer(OpListener):
    """It only keeps the record. A subclass draws conclusions, through the `_on_` methods."""

    def __init__(self, patches: Patches, parts: Parts, follows_lines: bool = True) -> None:
        self.time = 0
        self.began = tf_private.next_serial_number()
        self.exports: Deque[Export] = deque(maxlen=_KEPT_EXPORTS)
        self.tapes: Any = weakref.WeakKeyDictionary()
        self.open_tapes: List[TapeRecord] = []
        self.user_code = UserCode(patches, parts, self._note_export, self._on_line, follows_lines)
        self.failed_step: Optional[Tuple[BaseException, Op]] = None
        self.is_muted = False
        self._backward_of: Optional[Op] = None
        self._request_site: Optional[Site] = None
        self._generations: Deque[List[Op]] = deque()
        # By each living tensor's identity. An attribute would leak on Python 3.11's builds.
        self._values: Dict[int, Tuple[Value, Any]] = {}

    def _on_line(self, frame: FrameType) -> None:
        """Before each line of the user's."""

    def _on_op(self, op: Op, api_frame: Optional[FrameType]) -> None:
        """With the frame of the public function that ran it."""

    def _on_branch(self, value: Value, site: Site) -> None:
        """A tensor decided an `if`."""

    def _on_export(self, value: Value, site: Site) -> None:
        """A tensor became a NumPy array or a Python number."""

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """What runs inside leaves no record."""
        earlier, self.is_muted = self.is_muted, True
        try:
            yield
        finally:
            self.is_muted = earlier

    def value_of(self, held: Any) -> Optional[Value]:
        """For an eager tensor, a variable of TensorFlow's or Keras's, or indexed slices."""
        tensor = _eager_tensor_in(held)
        if tensor is None:
            return None
        known = self._values.get(id(tensor))
        return known[0] if known else self._mark(tensor, None)

    def values_of(self, held: Sequence[Any]) -> List[Value]:
        return list(filter(None, map(self.value_of, held)))

    def answer(self, request: Request, site: Site, compute: Action) -> Any:
        """The ops of a backward pass are put down to the call that asked for it."""
        site = Site(site.stack, request.api.replace("GradientTape", "tape"))
        if request.is_jacobian:
            with self.muted():
                gradients = compute()
            inputs = [*request.targets, *request.sources]
            outputs = tf_private.flatten(gradients)
            self._record("Jacobian", inputs, outputs, site).from_gradient = True
            return gradients
        earlier, self._request_site = self._request_site, site
        try:
            return compute()
        finally:
            self._request_site = earlier

    def age(self) -> None:
        """Called between steps. What ran before the first one is never forgotten."""
        is_young = self._generations and len(self._generations[-1]) < _OPS_PER_GENERATION
        if self.open_tapes or is_young:
            return
        self._generations.append([])
        if len(self._generations) > _KEPT_GENERATIONS:
            for op in self._generations.popleft():
                op.inputs, op.writes = [], []

    def op_ran(self, name: str, inputs: Sequence[Any], attrs: Any, outputs: Sequence[Any]) -> None:
        if self.is_muted:
            return
        site, api_frame = self._request_site, None
        if site is None:
            site, api_frame = self.user_code.site_and_api_frame()
        op = self._record(name, inputs, outputs, site)
        for tape in self.open_tapes:
            tape.ops[id(attrs)] = (attrs, op)
        self._on_op(op, api_frame)
        if name == "ZerosLike" and site.api == "tf.zeros_like":
            op.inputs[0].held.zero_filled_at = op.time
        elif name in ("AssignVariableOp", *_WRITES) or name.startswith(_UPDATES):
            self._note_write(op)

    def backward_step(
        self,
        name: str,
        attrs: Any,
        incoming: Any,
        unneeded: Sequence[int],
        step: Callable[..., Any],
    ) -> Any:
        is_followed = tf.executing_eagerly() and not self.is_muted
        for tape in list(self.tapes.values()) if is_followed else ():
            if id(attrs) in tape.ops and tape.ops[id(attrs)][1].name == name:
                return self._follow(step, tape.ops[id(attrs)][1], incoming, unneeded)
        return step(*incoming)

    def custom_gradient_given(
        self, name: str, inputs: Sequence[Any], outputs: Sequence[Any], backward: Callable[..., Any]
    ) -> Callable[..., Any]:
        if self.is_muted:
            return backward
        # This replaces the ops inside: a straight-through estimator's rounding cuts nothing.
        site = self.user_code.site()._replace(api=f"the custom gradient of {name}")
        op = self._record("CustomGradient", inputs, outputs, site)
        return lambda *incoming: self._follow(backward, op, incoming)

    def tape_opened(self, tape: Any) -> None:
        if tf.executing_eagerly() and not self.is_muted:
            record = self.tapes.setdefault(tape, TapeRecord(self.user_code.site()))
            if record not in self.open_tapes:
                record.starts.append(self.time)
                self.open_tapes.append(record)

    def tape_closed(self, tape: Any) -> None:
        record = self.tapes.get(tape)
        if record in self.open_tapes and not self.is_muted:
            record.stops.append(self.time)
            self.open_tapes.remove(record)

    def tensor_watched(self, tape: Any, tensor: Any) -> None:
        value = self.value_of(tensor)
        if tape in self.tapes and value is not None:
            self.tapes[tape].watched.setdefault(value, self.time)

    def value_exported(self, tensor: Any) -> None:
        if self.is_muted:
            return
        site, value = self.user_code.site(), self.value_of(tensor)
        if BRANCHING_FUNCTIONS.isdisjoint(site.through):
            self._note_export(tensor, site)
        elif value is not None:
            self._on_branch(value, site)

    def _note_export(self, tensor: Any, site: Site) -> None:
        value = self.value_of(tensor)
        if value is not None:
            self.exports.append(Export(value, site, self.time))
            self._on_export(value, site)

    def _note_write(self, op: Op) -> None:
        variable = op.inputs[0]
        variable.assignments += 1
        if op.from_gradient:
            variable.update = op.site
        # An optimizer's update is no way from one variable to the next loss.
        if not op.from_gradient or self.open_tapes:
            op.writes = []
            earlier = () if op.name == "AssignVariableOp" else variable.writes[-_KEPT_WRITES:]
            variable.writes = (*earlier, op)

    def _mark(self, tensor: Any, op: Optional[Op]) -> Value:
        value = Value(op, tensor.dtype, tf_private.serial_number(tensor), (), 1.0)
        if tensor.dtype.is_floating or tensor.dtype.is_complex:
            with np.errstate(all="ignore"):
                self._measure(value, tf_private.peek(tensor))
        key, values = id(tensor), self._values
        values[key] = (value, weakref.ref(tensor, lambda _: values.pop(key, None)))
        return value

    def _measure(self, value: Value, array: Any) -> None:
        value.shape = array.shape
        value.size = float(np.abs(array).max()) if array.size else value.size

    def _record(self, name: str, inputs: Sequence[Any], outputs: Sequence[Any], site: Site) -> Op:
        self.time += 1
        values = [self.value_of(tensor) or Value(None, tf.bool, 0, (), 1.0) for tensor in inputs]
        op = Op(name, values, site, self.time)
        op.forward = self._backward_of
        op.from_gradient |= op.forward is not None
        if self._generations:
            self._generations[-1].append(op)
        numpy_site = self.user_code.numpy_argument_site(site)
        for tensor in outputs:
            if isinstance(tensor, tf_private.EagerTensor):
                value = self._mark(tensor, op)
                if self._request_site is not None and op.forward is None:
                    blame.for_sum(op, value)
                if numpy_site is not None:
                    self.exports.append(Export(value, numpy_site, self.time))
        return op

    def _follow(
        self, step: Callable[..., Any], op: Op, incoming: Any, unneeded: Sequence[int] = ()
    ) -> Any:
        outer, self._backward_of = self._backward_of, op
        try:
            results = step(*incoming)
        except Exception as error:
            self.failed_step = (error, op)
            raise
        finally:
            self._backward_of = outer
        gradients = _as_list(results)
        op.lost.update(i for i, g in enumerate(gradients) if g is None and i not in unneeded)
        outgoing = self.values_of(gradients)
        blame.for_step(op, self.values_of(incoming), outgoing)
        if any(value.culprit is op for value in outgoing):
            op.is_singular = self._fails_at_any_scale(step, incoming)
        return results

    def _fails_at_any_scale(self, step: Callable[..., Any], incoming: Sequence[Any]) -> bool:
        """Tried with tiny values. Zeros would not do: some steps answer them with zeros."""
        with self.muted():
            tiny = [tf.zeros_like(g) + _TINY if _is_float(g) else g for g in incoming]
            return not all(value.is_finite for value in self.values_of(_as_list(step(*tiny))))


def _is_float(gradient: Any) -> bool:
    return isinstance(gradient, tf.Tensor) and bool(gradient.dtype.is_floating)


def _as_list(results: Any) -> Sequence[Any]:
    return results if isinstance(results, (list, tuple)) else [results]


def _eager_tensor_in(held: Any) -> Any:
    if isinstance(held, tf.IndexedSlices):
        held = held.values
    if not isinstance(held, tf_private.EagerTensor):
        try:
            held = held.handle
        # A distributed variable has a handle only inside a replica.
        except (AttributeError, ValueError):
            return None
    return held if isinstance(held, tf_private.EagerTensor) else None
