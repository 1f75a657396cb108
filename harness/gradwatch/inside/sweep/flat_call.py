"""One call in one dtype, as a function from rows of numbers to rows of numbers.

A row holds every input and weight, flattened and side by side.
"""

import itertools
from typing import Any, Callable, Dict, List, NamedTuple, Sequence, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.sweep.modes import Modes, Operands, Step, Tensors
from gradwatch.shared.numeric.differences import random_like
from gradwatch.shared.numeric.tolerances import Array, precision_of, widen
from gradwatch.shared.protocol.messages import CheckCall

# Batches are padded to a multiple of this, so that forward mode can reuse its traces.
_BATCH = 32


class Measured(NamedTuple):
    """`derivatives[k]` has a row for each point, with zeros where `is_none[k]`."""

    values: Array
    derivatives: List[Array]
    is_none: List[Array]


class FlatCall:
    """The constructor runs the call at the generic point, and raises whatever that raises."""

    def __init__(self, build: Callable[[str], Any], task: CheckCall, dtype: str) -> None:
        self.dtype = dtype
        call, holder = build(dtype)
        pick = np.asarray if dtype.startswith("complex") else np.real
        values = [pick(given.values) for given in task.inputs]
        generic = [_tensor(value[0], tf.as_dtype(dtype)) for value in values]
        self._weights: Tensors = []
        self.modes = Modes(call, self._weights, bool(task.paths), task.variation, task.may_share)
        self._outputs = self.modes.outputs(generic)
        sizes = [np.size(output.numpy()) for output in self._outputs]
        if not (sizes if task.variation else sum(sizes)):
            raise TypeError("it returns no floating-point value")
        weights = list(getattr(holder, "trainable_variables", ()))
        # Keras 3 wraps each variable.
        self._weights += [w.value if isinstance(w.value, tf.Variable) else w for w in weights]
        self.arguments = _distinct([*(i.name for i in task.inputs), *map(_leaf_name, weights)])
        for index, weight in enumerate(self._weights):
            values.append(np.stack([weight_values(weight.shape, index)] * len(task.points)))
        self._sources = [*generic, *self._weights]
        self.points = np.hstack([value.reshape(len(value), -1) for value in values])
        self.parts = _slices(self._sources)
        self.precision = precision_of(*(t.dtype.name for t in (*self._sources, *self._outputs)))
        self.cotangent, self.direction = _draw(self._outputs, 0), _draw(self._sources, 1)
        self._constants: Dict[int, Tuple[Tensors, Tensors]] = {}
        self._measured: Dict[Tuple[Step, bytes], Measured] = {}
        self._assigned = b""
        self.is_batched = False

    @property
    def layout(self) -> Any:
        """The shapes of inputs and outputs. Two dtypes are compared only if theirs are equal."""
        return [(t.shape.as_list(), t.dtype.is_complex) for t in (*self._sources, *self._outputs)]

    def shape_of(self, part: int) -> Tuple[int, ...]:
        return tuple(self._sources[part].shape.as_list())

    def ignore_outputs(self, is_ignored: Array) -> None:
        self.cotangent = np.where(is_ignored, 0, self.cotangent)
        self._constants.clear()
        self._measured.clear()

    def can_batch(self) -> bool:
        """Whether stacking several points along a new first axis gives each point's own result."""
        if self._weights or any(len(source.shape) != 1 for source in self._sources):
            return False
        step = self.modes.step("reverse", ())
        assert step is not None
        rows = np.vstack([self.points[0], self.points[0] + self.direction / 64])
        try:
            alone = np.vstack([self.measure(step, row[None]).values for row in rows])
            together = self.measure(step, rows).values
        except Exception:
            return False
        return bool(np.allclose(together, alone, rtol=self.precision.rtol / 100, atol=0))

    def measure(self, step: Step, rows: Array) -> Measured:
        """Run `step` at the point in each row, unless it has run there. Rows run as one batch."""
        key = step, rows.tobytes()
        if key not in self._measured:
            self._measured[key] = self._run(step, rows)
        return self._measured[key]

    def _run(self, step: Step, rows: Array) -> Measured:
        count = len(rows)
        batch = 0 if count == 1 else -(-count // _BATCH) * _BATCH
        padded = np.vstack([rows, *[rows[:1]] * (batch - count)]) if batch else rows[0]
        inputs = len(self._sources) - len(self._weights)
        self._assign(rows[0], inputs)
        tensors = _split(padded, self._sources[:inputs], self.parts)
        outputs, derivatives = step(Operands(tensors, *self._operands(batch)))
        values = _joined(outputs, self._outputs, batch)[:count]
        return Measured(
            values,
            [self._derivative(tensors, batch)[:count] for tensors in derivatives],
            [np.full(count, all(t is None for t in tensors)) for tensors in derivatives],
        )

    def _derivative(self, tensors: Tensors, batch: int) -> Array:
        """Return a derivative as rows. One that is None throughout becomes a single 0."""
        if len(tensors) > 1:
            return _joined(tensors, self._outputs, batch)
        if tensors[0] is None:
            return np.zeros((batch or 1, 1))
        return widen(np.asarray(_array(tensors[0]))).reshape(batch or 1, -1)

    def _operands(self, batch: int) -> Tuple[Tensors, Tensors]:
        if batch not in self._constants:
            repeats = (batch, 1) if batch else 1
            self._constants[batch] = (
                _split(np.tile(self.cotangent, repeats), self._outputs, _slices(self._outputs)),
                _split(np.tile(self.direction, repeats), self._sources, self.parts),
            )
        return self._constants[batch]

    def _assign(self, row: Array, inputs: int) -> None:
        if self._weights and row[self.parts[inputs].start :].tobytes() != self._assigned:
            self._assigned = row[self.parts[inputs].start :].tobytes()
            values = _split(row, self._weights, self.parts[inputs:])
            for weight, value in zip(self._weights, values):
                weight.assign(value)


def weight_values(shape: Any, index: int) -> Array:
    """Return weights that are odd multiples of 1/64, which every dtype holds exactly."""
    return np.asarray((np.random.RandomState(index).randint(-24, 24, tuple(shape)) * 2 + 1) / 64)


def _array(tensor: Any) -> Array:
    return tf.convert_to_tensor(tensor).numpy() if hasattr(tensor, "indices") else tensor.numpy()


def _tensor(values: Array, dtype: Any) -> Any:
    values = values if dtype.is_complex else np.real(values)
    return tf.convert_to_tensor(np.asarray(values).astype(dtype.as_numpy_dtype))


def _slices(tensors: Tensors) -> List[slice]:
    ends = list(itertools.accumulate(tensor.shape.num_elements() for tensor in tensors))
    return [slice(start, end) for start, end in zip([0, *ends], ends)]


def _split(rows: Array, like: Tensors, parts: Sequence[slice]) -> Tensors:
    return [
        _tensor(rows[..., part].reshape(rows.shape[:-1] + tuple(tensor.shape)), tensor.dtype)
        for tensor, part in zip(like, parts)
    ]


def _joined(tensors: Tensors, like: Tensors, batch: int) -> Array:
    arrays = []
    for tensor, model in zip(tensors, like):
        shape = (batch, *model.shape) if batch else tuple(model.shape)
        array = np.zeros(shape) if tensor is None else np.asarray(_array(tensor))
        if array.shape != shape:
            raise ValueError(f"a result has the shape {array.shape} in place of {shape}")
        arrays.append(widen(array).reshape(batch or 1, -1))
    return np.hstack(arrays)


def _draw(like: Tensors, seed: int) -> Array:
    random = np.random.RandomState(seed)
    blanks = [
        np.zeros(t.shape.num_elements(), complex if t.dtype.is_complex else float) for t in like
    ]
    return np.hstack([random_like(blank, random) for blank in blanks])


def _leaf_name(weight: Any) -> str:
    return "_".join(str(weight.name).rpartition("/")[2].partition(":")[0].split()) or "weight"


def _distinct(names: List[str]) -> List[str]:
    counts = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return [name if count == 1 else f"{name}_{count}" for name, count in zip(names, counts)]
