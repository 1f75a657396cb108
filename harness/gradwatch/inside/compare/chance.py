"""Make TensorFlow's random draws and batches the same on both sides.

Seeds cannot: Keras 2 and Keras 3 draw with other ops, in another order. So each draw is answered
by its kind, its size and how many like it the step has had.
"""

import re
import zlib
from collections import Counter
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.variables import as_tensor, is_from_keras
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.pipelines import InputPipelines
from gradwatch.inside.intercept.places import Place, frames, is_user_file, user_place

_KINDS = (
    (re.compile(r"(Stateless|Stateful)?(Random)?UniformInt(V2)?"), "integer"),
    (re.compile(r"(Stateless|Stateful)?(Random)?Uniform(V2)?"), "StatelessRandomUniform"),
    (re.compile(r"(Stateless|Stateful)?TruncatedNormal(V2)?"), "StatelessTruncatedNormal"),
    (re.compile(r"(Stateless|Stateful)?(Random)?(Standard)?Normal(V2)?"), "StatelessRandomNormal"),
    (re.compile(r"NonDeterministicInts"), "bits"),
)
_RECURRENT = {"RNN", "Bidirectional", "DropoutRNNCell", "DropoutRNNCellMixin"}
# So many random floats never come twice by chance.
_TELLING_SIZE = 8
_BUILDERS = ("add_weight", "build", "_maybe_build")


class Drawer(NamedTuple):
    """Who asks for a draw."""

    is_initializer: bool
    is_keras: bool
    recurrent_layer: Optional[int]


def is_draw(op_name: str) -> bool:
    return _kind_of(op_name) is not None


class Chance:
    def __init__(self, patches: Patches, pipelines: InputPipelines) -> None:
        self._pipelines = pipelines
        #: How many random ops have run.
        self.draws = 0
        self._round = 0
        self._counts: Dict[Any, int] = Counter()
        self._repeats: Dict[Any, int] = {}
        self._seen: Set[bytes] = set()
        #: What the release itself would have drawn alike twice, which the answers would hide.
        self.alike: Dict[str, Optional[Place]] = {}
        tf_private.wrap_execution(patches, self._execute)

    def begin_round(self) -> None:
        self._round += 1
        self._counts.clear()
        self._repeats.clear()

    def is_initializing(self) -> bool:
        return _drawer().is_initializer

    def is_asked_by_keras(self) -> bool:
        return _drawer().is_keras

    def key_for(self, label: str) -> str:
        """Return a name that both sides give to the next batch or result with this label."""
        return f"{label} {self._round} {self._next(label)}"

    def _execute(self, original: Any, name: Any, *arguments: Any, **options: Any) -> Any:
        given = {**dict(zip(("num_outputs", "inputs", "attrs"), arguments)), **options}
        op, attrs = name.decode() if isinstance(name, bytes) else name, given["attrs"] or ()
        kind = _kind_of(op)
        if kind is not None or "seed2" in attrs[::2]:
            if self._pipelines.is_running:
                # A pipeline runs ahead in its own thread, so it keeps TensorFlow's seeded numbers.
                self._pipelines.note_draw()
                return original(name, *arguments, **options)
            self.draws += 1
        if kind is not None:
            (drawn,) = original(name, *arguments, **options)
            return [self._answer(op, kind, drawn, given["inputs"])]
        if "seed2" not in attrs[::2]:
            return original(name, *arguments, **options)
        # The rarer ops keep their own algorithm, and get a seed.
        seeds = {"seed": 1 + zlib.crc32(op.encode()) % 2**30, "seed2": 1 + self._next(op)}
        seeds["seed"] += self._round
        pairs = {**dict(zip(attrs[::2], attrs[1::2])), **seeds}.items()
        seeded = [part for pair in pairs for part in pair]
        return tf_private.run_op(op, given["num_outputs"], given["inputs"], seeded)

    def _answer(self, op: str, kind: str, drawn: Any, inputs: Sequence[Any]) -> Any:
        drawer, shape = _drawer(), [int(length) for length in drawn.shape]
        if drawn.dtype.is_floating and np.prod(shape) >= _TELLING_SIZE:
            self._note_draw(drawn, "initial weights" if drawer.is_initializer else "random numbers")
        basis = shape
        if drawer.is_initializer:
            key: Tuple[Any, ...] = ("initial", kind, int(np.prod(shape)))
            number = self._next(key)
        elif drawer.recurrent_layer is not None:
            # One Keras has a mask for each gate or time step where another has one for all.
            basis = [shape[0], 1, shape[-1]] if len(shape) == 3 else shape
            key = ("recurrent", kind, int(np.prod(basis)))
            number = self._repeated("recurrent", drawer.recurrent_layer)
        else:
            key = ("plain", kind, int(np.prod(shape)))
            has_own_seed = op.startswith("Stateless") and not drawer.is_keras
            seed = tuple(tf_private.peek(tensor).tobytes() for tensor in inputs if has_own_seed)
            number = self._repeated(key, seed) if has_own_seed else self._next(key)
        seeds = [zlib.crc32(repr((*key, self._round)).encode()), number]
        if kind in ("integer", "bits"):
            low, high = (
                [tf_private.peek(x) for x in inputs[-2:]] if kind == "integer" else (0, 2**31)
            )
            return as_tensor(
                np.random.RandomState(seeds).randint(low, high, shape, "i8"), drawn.dtype
            )
        given = [tf.constant(basis, tf.int64), tf.constant(seeds, tf.int64)]
        int64, float32 = tf.int64.as_datatype_enum, tf.float32.as_datatype_enum
        (values,) = tf_private.run_op(
            kind, 1, given, ("dtype", float32, "T", int64, "Tseed", int64)
        )
        if basis == shape and drawn.dtype == tf.float32:
            return values
        array = np.broadcast_to(tf_private.peek(values), shape)
        # In a narrow dtype, a uniform draw must not round up to 1.
        is_narrow = kind.endswith("Uniform") and drawn.dtype.size < 4
        return as_tensor(np.minimum(array, 1 - 2**-8) if is_narrow else array, drawn.dtype)

    def _note_draw(self, drawn: Any, what: str) -> None:
        start = tf_private.peek(drawn).ravel()[:_TELLING_SIZE].tobytes()
        if start in self._seen:
            self.alike.setdefault(what, user_place())
        self._seen.add(start)

    def _next(self, key: Any) -> int:
        self._counts[key] += 1
        return self._counts[key]

    def _repeated(self, key: Any, asker: Any) -> int:
        """The same number whenever the same one asks."""
        if (key, asker) not in self._repeats:
            self._repeats[key, asker] = self._next(key)
        return self._repeats[key, asker]


_known_kinds: Dict[str, Optional[str]] = {}


def _kind_of(op: str) -> Optional[str]:
    if op not in _known_kinds:
        _known_kinds[op] = next((kind for names, kind in _KINDS if names.fullmatch(op)), None)
    return _known_kinds[op]


def _drawer() -> Drawer:
    is_initializer = is_keras = False
    recurrent: List[int] = []
    for frame in frames():
        code = frame.f_code
        if is_user_file(code.co_filename):
            break
        caller = frame.f_locals.get("self") if "self" in code.co_varnames[:1] else None
        is_initializer |= code.co_name in _BUILDERS or "initializers" in code.co_filename
        is_keras |= is_from_keras(caller) or "keras" in frame.f_globals.get("__name__", "")
        if any(kind.__name__ in _RECURRENT for kind in type(caller).__mro__):
            recurrent.append(id(caller))
    return Drawer(is_initializer, is_keras, recurrent[-1] if recurrent else None)
