"""Make TensorFlow's random ops give the same numbers on every release.

Seeds cannot do that, because Keras 2 and Keras 3 draw with different ops and in a different order.
So the result of each op is replaced by one that depends only on its distribution, its size, and
how many such tensors have been drawn in this round.
"""

import functools
import re
import zlib
from collections import Counter
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.pipelines import InputPipelines
from gradwatch.inside.intercept.places import Place, frames, is_user_file, user_place
from gradwatch.inside.intercept.tensors import as_tensor

_DISTRIBUTIONS = {
    r"(Stateless|Stateful)?(Random)?UniformInt(V2)?": "integer",
    r"(Stateless|Stateful)?(Random)?Uniform(V2)?": "StatelessRandomUniform",
    r"(Stateless|Stateful)?TruncatedNormal(V2)?": "StatelessTruncatedNormal",
    r"(Stateless|Stateful)?(Random)?(Standard)?Normal(V2)?": "StatelessRandomNormal",
    r"NonDeterministicInts": "bits",
}
_RECURRENT_CLASSES = {"RNN", "Bidirectional", "DropoutRNNCell", "DropoutRNNCellMixin"}
_BUILDING_METHODS = ("add_weight", "build", "_maybe_build")
# Two random tensors never begin with this many equal floats by chance.
_ENOUGH_TO_RECOGNISE = 8


class LibraryCaller(NamedTuple):
    """What is running between the script's line and here. A layer is given by its `id`."""

    is_initializer: bool
    is_keras: bool
    recurrent_layer: Optional[int]


class RandomDraws:
    def __init__(self, patches: Patches, pipelines: InputPipelines) -> None:
        self._pipelines, self._round = pipelines, 0
        #: How many random ops have run.
        self.count = 0
        #: The kinds of tensor that this release drew twice with the same values, and where.
        self.repeated: Dict[str, Optional[Place]] = {}
        self._counts: Dict[Any, int] = Counter()
        self._numbers: Dict[Any, int] = {}
        self._seen: Set[bytes] = set()
        tf_private.wrap_execution(patches, self._execute)

    def begin_round(self) -> None:
        self._round += 1
        self._counts.clear()
        self._numbers.clear()

    def key_for(self, label: str) -> str:
        """Return a name that both sides give to the next batch or result with this label."""
        return f"{label} {self._round} {self._next(label)}"

    def _execute(self, original: Any, name: Any, *arguments: Any, **options: Any) -> Any:
        given = {**dict(zip(("num_outputs", "inputs", "attrs"), arguments)), **options}
        op, attrs = name.decode() if isinstance(name, bytes) else name, given["attrs"] or ()
        distribution = _distribution_of(op)
        if distribution is None and "seed2" not in attrs[::2]:
            return original(name, *arguments, **options)
        if self._pipelines.is_running:
            # A pipeline runs ahead in its own thread, so it keeps TensorFlow's seeded numbers.
            self._pipelines.is_random = True
            return original(name, *arguments, **options)
        self.count += 1
        if distribution is not None:
            (drawn,) = original(name, *arguments, **options)
            return [self._replacement(op, distribution, drawn, given["inputs"])]
        # The rarer random ops keep their own algorithm, and only get a seed.
        seed = 1 + zlib.crc32(op.encode()) % 2**30 + self._round
        named = {**dict(zip(attrs[::2], attrs[1::2])), "seed": seed, "seed2": 1 + self._next(op)}
        seeded = [part for pair in named.items() for part in pair]
        return tf_private.run_op(op, given["num_outputs"], given["inputs"], seeded)

    def _replacement(self, op: str, distribution: str, drawn: Any, inputs: Sequence[Any]) -> Any:
        caller, shape = current_caller(), [int(length) for length in drawn.shape]
        if drawn.dtype.is_floating and np.prod(shape) >= _ENOUGH_TO_RECOGNISE:
            self._note_values(
                drawn, "initial weights" if caller.is_initializer else "random numbers"
            )
        basis = shape
        if caller.is_initializer:
            key: Tuple[Any, ...] = ("initial", distribution, int(np.prod(shape)))
            number = self._next(key)
        elif caller.recurrent_layer is not None:
            # Some releases draw a dropout mask for each gate or time step, and some one for all.
            basis = [shape[0], 1, shape[-1]] if len(shape) == 3 else shape
            key = ("recurrent", distribution, int(np.prod(basis)))
            number = self._number_for("recurrent", caller.recurrent_layer)
        else:
            key = ("plain", distribution, int(np.prod(shape)))
            # The script's own stateless op must give the same values again for the same seed.
            has_own_seed = op.startswith("Stateless") and not caller.is_keras
            seed = tuple(tf_private.peek(tensor).tobytes() for tensor in inputs if has_own_seed)
            number = self._number_for(key, seed) if has_own_seed else self._next(key)
        seeds = [zlib.crc32(repr((*key, self._round)).encode()), number]
        if distribution in ("integer", "bits"):
            low, high = (0, 2**31) if distribution == "bits" else map(tf_private.peek, inputs[-2:])
            integers = np.random.RandomState(seeds).randint(low, high, shape, "i8")
            return as_tensor(integers, drawn.dtype)
        given = [tf.constant(basis, tf.int64), tf.constant(seeds, tf.int64)]
        int64, float32 = tf.int64.as_datatype_enum, tf.float32.as_datatype_enum
        attrs = ("dtype", float32, "T", int64, "Tseed", int64)
        (values,) = tf_private.run_op(distribution, 1, given, attrs)
        if basis == shape and drawn.dtype == tf.float32:
            return values
        array = np.broadcast_to(tf_private.peek(values), shape)
        # In a 16-bit dtype, a uniform value must not be rounded up to 1.
        is_narrow = distribution.endswith("Uniform") and drawn.dtype.size < 4
        return as_tensor(np.minimum(array, 1 - 2**-8) if is_narrow else array, drawn.dtype)

    def _note_values(self, drawn: Any, what: str) -> None:
        """The replacements would hide that a release draws the same values twice."""
        start = tf_private.peek(drawn).ravel()[:_ENOUGH_TO_RECOGNISE].tobytes()
        if start in self._seen:
            self.repeated.setdefault(what, user_place())
        self._seen.add(start)

    def _next(self, key: Any) -> int:
        self._counts[key] += 1
        return self._counts[key]

    def _number_for(self, key: Any, asker: Any) -> int:
        """Return the next number for a new asker, and the same number again for a known one."""
        if (key, asker) not in self._numbers:
            self._numbers[key, asker] = self._next(key)
        return self._numbers[key, asker]


def is_controlled_draw(op_name: str) -> bool:
    return _distribution_of(op_name) is not None


def current_caller() -> LibraryCaller:
    is_initializer = is_keras = False
    recurrent: List[int] = []
    for frame in frames():
        code = frame.f_code
        if is_user_file(code.co_filename):
            break
        module = frame.f_globals.get("__name__", "")
        if module.startswith("gradwatch."):
            continue
        caller = frame.f_locals.get("self") if "self" in code.co_varnames[:1] else None
        is_initializer |= code.co_name in _BUILDING_METHODS or "initializers" in code.co_filename
        is_keras |= keras_private.is_keras_own(caller) or "keras" in module
        if any(kind.__name__ in _RECURRENT_CLASSES for kind in type(caller).__mro__):
            recurrent.append(id(caller))
    return LibraryCaller(is_initializer, is_keras, recurrent[-1] if recurrent else None)


@functools.lru_cache(maxsize=None)
def _distribution_of(op: str) -> Optional[str]:
    return next((kind for names, kind in _DISTRIBUTIONS.items() if re.fullmatch(names, op)), None)
