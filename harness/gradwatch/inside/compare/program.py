"""The ops that ran under a tape, kept so that they can run again from another point.

It holds no activation and no weight: only what came from outside, such as the batch.
"""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

import tensorflow as tf

from gradwatch.inside.compare.variables import as_tensor
from gradwatch.inside.intercept import tf_private
from gradwatch.shared.numeric.tolerances import Array

_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_WIDE = {
    dtype.as_datatype_enum: (tf.complex128 if dtype.is_complex else tf.float64)
    for dtype in (tf.float16, tf.bfloat16, tf.float32, tf.complex64)
}


class Instruction(NamedTuple):
    """Tensors go by their serial numbers."""

    op: str
    attrs: Dict[str, Any]
    inputs: List[int]
    outputs: List[int]


class Program:
    def __init__(self) -> None:
        self.instructions: List[Instruction] = []
        self._given: Dict[int, Any] = {}
        self._made: Set[int] = set()

    def add(self, op: str, inputs: Sequence[Any], attrs: Any, outputs: Sequence[Any]) -> None:
        """What any other op gives counts as a constant."""
        is_repeatable = op in _READS or (tf_private.is_stateless(op) and op != "StopGradient")
        is_plain = all(isinstance(tensor, tf_private.EagerTensor) for tensor in (*inputs, *outputs))
        if not is_repeatable or not is_plain or op.startswith("Stateless"):
            return
        numbers = [tf_private.serial_number(tensor) for tensor in inputs]
        self._given.update((n, x) for n, x in zip(numbers, inputs) if n not in self._made)
        results = [tf_private.serial_number(tensor) for tensor in outputs]
        self._made.update(results)
        named = dict(zip(attrs[::2], attrs[1::2])) if attrs else {}
        self.instructions.append(Instruction(op, named, numbers, results))

    def run(
        self, wanted: Sequence[int], moved: Optional[Tuple[int, Array]] = None, widely: bool = False
    ) -> Dict[int, Any]:
        """Every tensor on the way to `wanted`. `moved` replaces a tensor or a variable."""
        values: Dict[int, Any] = {}

        def value_of(number: int) -> Any:
            if number not in values:
                values[number] = _widened(self._given[number]) if widely else self._given[number]
            return values[number]

        for step in self._leading_to(wanted):
            if step.op in _READS:
                outputs = [self._read(step, [*map(value_of, step.inputs)], moved, widely)]
            else:
                if moved and moved[0] in step.inputs:
                    values[moved[0]] = as_tensor(moved[1], value_of(moved[0]).dtype)
                inputs = [*map(value_of, step.inputs)]
                outputs = run_instruction(_with_wide_types(step) if widely else step, inputs)
            values.update(zip(step.outputs, outputs))
        return {**{number: value_of(number) for number in wanted}, **values}

    def _leading_to(self, wanted: Sequence[int]) -> List[Instruction]:
        needed, steps = set(wanted), []
        for step in reversed(self.instructions):
            if not needed.isdisjoint(step.outputs):
                needed.update(step.inputs)
                steps.append(step)
        return steps[::-1]

    def _read(
        self, step: Instruction, inputs: List[Any], moved: Optional[Tuple[int, Array]], widely: bool
    ) -> Any:
        dtype = tf.as_dtype(step.attrs["dtype"])
        if moved is None or moved[0] != step.inputs[0]:
            (value,) = run_instruction(step, inputs)
            return _widened(value) if widely else value
        whole = as_tensor(moved[1], _WIDE.get(dtype.as_datatype_enum, dtype) if widely else dtype)
        if step.op == "ResourceGather":
            return tf.gather(whole, inputs[1], batch_dims=step.attrs.get("batch_dims", 0))
        return tf.gather_nd(whole, inputs[1]) if step.op == "ResourceGatherNd" else whole


def run_instruction(step: Instruction, inputs: Sequence[Any]) -> List[Any]:
    attrs = [part for pair in step.attrs.items() for part in pair]
    return tf_private.run_op(step.op, len(step.outputs), inputs, attrs)


def _widened(tensor: Any) -> Any:
    wide = _WIDE.get(tensor.dtype.as_datatype_enum)
    return tensor if wide is None else as_tensor(tf_private.peek(tensor), wide)


def _with_wide_types(step: Instruction) -> Instruction:
    narrow = [name for name in tf_private.type_attributes(step.op) if step.attrs.get(name) in _WIDE]
    wide = {name: _WIDE[step.attrs[name]].as_datatype_enum for name in narrow}
    return step._replace(attrs={**step.attrs, **wide})
