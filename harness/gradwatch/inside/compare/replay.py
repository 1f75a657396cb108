"""Keep the ops that ran under a tape, so that they can run again with one input changed.

No activation and no weight is kept, only the tensors that came from outside, such as the batch.
"""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.tensors import as_tensor
from gradwatch.inside.trace.records import Op
from gradwatch.inside.trace.subscriber import OpCall, Subscriber
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.shared.numeric.tolerances import Array

_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_WIDE = {
    dtype.as_datatype_enum: (tf.complex128 if dtype.is_complex else tf.float64)
    for dtype in (tf.float16, tf.bfloat16, tf.float32, tf.complex64)
}
# The serial number of a tensor or of a variable's handle, and the value to give it.
Replacement = Optional[Tuple[int, Array]]


class KeptOp(NamedTuple):
    """Its inputs and outputs are given by the tensors' serial numbers."""

    name: str
    attrs: Dict[str, Any]
    inputs: List[int]
    outputs: List[int]

    def run(self, inputs: Sequence[Any]) -> List[Any]:
        attrs = [part for pair in self.attrs.items() for part in pair]
        return tf_private.run_op(self.name, len(self.outputs), inputs, attrs)

    def in_float64(self) -> "KeptOp":
        types = {name: self.attrs.get(name) for name in tf_private.type_attributes(self.name)}
        wide = {name: _WIDE[kind].as_datatype_enum for name, kind in types.items() if kind in _WIDE}
        return self._replace(attrs={**self.attrs, **wide})


class OpReplay(Subscriber):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self.clear()

    def clear(self) -> None:
        self.ops: List[KeptOp] = []
        self._from_outside: Dict[int, Any] = {}
        self._computed: Set[int] = set()

    def op_recorded(self, op: Op, call: OpCall) -> None:
        """Keep an op that gives the same result again. Any other op's result is a constant."""
        name, (inputs, attrs, outputs, _) = op.name, call
        if name == "CustomGradient" and op.site.api.endswith(f" {tf_private.EAGER_IDENTITY}"):
            name, attrs = "Identity", ("T", inputs[0].dtype.as_datatype_enum)
        is_pure = tf_private.is_stateless(name) and not name.startswith(("Stateless", "StopGrad"))
        if not self._tracer.ops.open_tapes or not (is_pure or name in _READS):
            return
        if all(isinstance(tensor, tf_private.EagerTensor) for tensor in (*inputs, *outputs)):
            numbers, results = (list(map(tf_private.serial_number, x)) for x in (inputs, outputs))
            self._from_outside.update(
                (n, x) for n, x in zip(numbers, inputs) if n not in self._computed
            )
            self._computed.update(results)
            named = dict(zip(attrs[::2], attrs[1::2])) if attrs else {}
            self.ops.append(KeptOp(name, named, numbers, results))

    def run(
        self, wanted: Sequence[int], replaced: Replacement = None, in_float64: bool = False
    ) -> Dict[int, Any]:
        """Compute the `wanted` tensors again, and return them with every tensor on the way."""
        values: Dict[int, Any] = {}

        def value_of(number: int) -> Any:
            if number not in values:
                tensor = self._from_outside[number]
                values[number] = _widened(tensor) if in_float64 else tensor
            return values[number]

        for op in self._leading_to(wanted):
            if op.name in _READS:
                outputs = [_read(op, [*map(value_of, op.inputs)], replaced, in_float64)]
            else:
                if replaced and replaced[0] in op.inputs:
                    values[replaced[0]] = as_tensor(replaced[1], value_of(replaced[0]).dtype)
                outputs = (op.in_float64() if in_float64 else op).run([*map(value_of, op.inputs)])
            values.update(zip(op.outputs, outputs))
        return {**{number: value_of(number) for number in wanted}, **values}

    def _leading_to(self, wanted: Sequence[int]) -> List[KeptOp]:
        needed, ops = set(wanted), []
        for op in reversed(self.ops):
            if not needed.isdisjoint(op.outputs):
                needed.update(op.inputs)
                ops.append(op)
        return ops[::-1]


def _read(op: KeptOp, inputs: List[Any], replaced: Replacement, in_float64: bool) -> Any:
    if replaced is None or replaced[0] != op.inputs[0]:
        (value,) = op.run(inputs)
        return _widened(value) if in_float64 else value
    dtype = tf.as_dtype(op.attrs["dtype"])
    whole = as_tensor(
        replaced[1], _WIDE.get(dtype.as_datatype_enum, dtype) if in_float64 else dtype
    )
    if op.name == "ResourceGather":
        return tf.gather(whole, inputs[1], batch_dims=op.attrs.get("batch_dims", 0))
    return tf.gather_nd(whole, inputs[1]) if op.name == "ResourceGatherNd" else whole


def _widened(tensor: Any) -> Any:
    wide = _WIDE.get(tensor.dtype.as_datatype_enum)
    return tensor if wide is None else as_tensor(tf_private.peek(tensor), wide)
