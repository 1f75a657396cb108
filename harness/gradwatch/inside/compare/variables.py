"""The variables that a script computes with: whose they are, and which is which on two sides."""

import re
from collections import Counter
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

import tensorflow as tf

from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.places import Place, frames, is_user_file, name_of, user_place
from gradwatch.inside.trace.parts import ByIdentity
from gradwatch.inside.trace.records import Site
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.training_log import KERAS_LAYER, NO_LAYER, OWN_LAYER, VariableIdentity

# Their state follows from the gradients, and each Keras keeps it in other variables.
_BOOKKEEPERS = re.compile(r"Optimizer|Metric|LossScale|SeedGenerator|Callback")


class Origin(NamedTuple):
    place: Optional[Place]
    rank: int
    is_of_a_layer: bool = False
    is_by_user: bool = True
    # Made by a tf.Module that is no layer.
    is_in_module: bool = False
    owner: str = NO_LAYER
    # Whether the script's own code made it, and not a library for its own bookkeeping.
    is_direct: bool = False


class Variable:
    def __init__(
        self, held: Any, identity: VariableIdentity, origin: Origin, causes: List[str]
    ) -> None:
        self.handle, self.dtype = held.handle, held.dtype.base_dtype
        self.identity, self.origin = identity, origin
        # Why it may be left out of training, as in a case's `explains`.
        self.causes = causes
        # Its place in the snapshot.
        self.number: Optional[int] = None
        self.is_changed = self.awaits_update = self.had_gradient = False
        # Where it was last written, unless by an optimizer.
        self.written_at: Optional[Site] = None
        self.updates = 0
        # Whether its value came from TensorFlow's random ops.
        self.is_drawn = False

    def read(self) -> Array:
        attrs = ("dtype", self.dtype.as_datatype_enum)
        return tf_private.peek(tf_private.run_op("ReadVariableOp", 1, [self.handle], attrs)[0])

    def assign(self, array: Array) -> None:
        attrs = ("dtype", self.dtype.as_datatype_enum)
        tf_private.run_op("AssignVariableOp", 0, [self.handle, as_tensor(array, self.dtype)], attrs)


class Variables:
    def __init__(self) -> None:
        self._followed: Dict[int, Variable] = {}
        self._ignored: ByIdentity[bool] = ByIdentity()
        # Of handles, and of layers.
        self._origins: ByIdentity[Origin] = ByIdentity()
        self._weights: List[Tuple[Any, Origin]] = []
        self._paths: ByIdentity[str] = ByIdentity()
        self._made: Dict[Tuple[str, bool], int] = Counter()

    def __iter__(self) -> Iterator[Variable]:
        return iter(list(self._followed.values()))

    def of(self, held: Any) -> Optional[Variable]:
        """For a handle, or a variable of TensorFlow's or Keras's."""
        try:
            return self._followed.get(id(getattr(held, "handle", held)))
        # A distributed variable has a handle only inside a replica.
        except ValueError:
            return self.of(keras_private.tensorflow_variables(held)[0])

    def note_part(self, part: Any, place: Place) -> None:
        if self._origins.get(part) is None:
            self._origins.set(part, self._next_origin(place, is_of_a_layer=True, made=part))

    def note_handle(self, handle: Any) -> None:
        callers = _library_callers()
        if any(map(_is_bookkeeper, callers)):
            self._ignored.set(handle, True)
        elif not any(map(_is_layer, callers)):
            is_by_user = not any(is_from_keras(caller) for caller in callers[1:])
            is_direct = all("Variable" in type(caller).__name__ for caller in callers)
            origin = self._next_origin(user_place(), is_of_a_layer=False)
            self._origins.set(handle, origin._replace(is_by_user=is_by_user, is_direct=is_direct))

    def note_weight(self, layer: Any, weight: Any) -> None:
        """A weight belongs to the innermost layer that the user made."""
        layers = [layer, *filter(_is_layer, running_objects())]
        owner = next((each for each in layers if self._origins.get(each)), layer)
        if not _is_bookkeeper(layer):
            origin, is_own = self._origins.get(owner) or Origin(None, 0, True), _is_users(layer)
            origin = origin._replace(owner=OWN_LAYER if is_own else KERAS_LAYER, is_direct=is_own)
            self._weights.append((weight, origin))

    def meet(self, held: Any) -> Optional[Variable]:
        """The variable, if this is the first use of one that is followed."""
        handle = held.handle
        if id(handle) in self._followed or self._ignored.get(handle):
            return None
        if tf_private.is_copying_to_replicas():
            return None
        self._find_weights()
        origin = self._origins.get(handle) or Origin(user_place(), 0, is_by_user=False)
        is_foreign = not origin.is_by_user and any(map(_is_bookkeeper, _library_callers()))
        is_own_integer = origin.is_direct and _is_integer(held)
        if is_foreign or not (held.dtype.is_floating or held.dtype.is_complex or is_own_integer):
            self._ignored.set(handle, True)
            return None
        identity = self._identity(held, origin)
        variable = self._followed[id(handle)] = Variable(
            held, identity, origin, _causes(held, origin)
        )
        return variable

    def _next_origin(self, place: Optional[Place], is_of_a_layer: bool, made: Any = None) -> Origin:
        key = place.source if place else "", is_of_a_layer
        self._made[key] += 1
        maker = next(
            (caller for caller in running_objects() if _is_users(caller) and caller is not made),
            None,
        )
        is_in_module = isinstance(maker, tf.Module) and not _is_layer(maker)
        return Origin(place, self._made[key] - 1, is_of_a_layer, is_in_module=is_in_module)

    def _find_weights(self) -> None:
        """Keras 3 may give a weight its value long after `add_weight`."""
        waiting, self._weights = self._weights, []
        for weight, origin in waiting:
            copies = keras_private.tensorflow_variables(weight)
            self._weights += [] if copies else [(weight, origin)]
            for copy in copies:
                self._origins.set(copy.handle, origin)
                self._paths.set(copy.handle, name_of(weight))

    def _identity(self, held: Any, origin: Origin) -> VariableIdentity:
        place, path = origin.place, self._paths.get(held.handle) or ""
        name = path or name_of(held)
        if name.startswith("an unnamed") and place is not None:
            name = next(iter(re.findall(r"^([\w.]+) *=", place.source)), name)
        words = re.sub(r"[:_]\d+|/replica", "", path.lower()).replace("self.", "").split("/")
        return VariableIdentity(
            name=name,
            shape=list(tf_private.peek(_value_of(held)).shape),
            role="" if words[-1].startswith(("variable", "an unnamed")) else words[-1],
            source=place.source if place else "",
            rank=origin.rank,
            words=words,
            file=place.shown_file if place else None,
            line=place.line if place else None,
            owner=origin.owner,
            is_integer=_is_integer(held),
        )


def counterpart(
    own: VariableIdentity, others: Sequence[VariableIdentity], taken: Set[int], is_same_script: bool
) -> Optional[int]:
    """Of equally good ones, the first that was used."""

    def likeness(other: VariableIdentity) -> Tuple[bool, bool, bool, int]:
        # Keras 2's depthwise_kernel is Keras 3's kernel.
        is_same_role = own.role.split("_")[-1] == other.role.split("_")[-1]
        is_same_line = own.source == other.source
        is_same_rank = is_same_line and own.rank == other.rank
        return is_same_role, is_same_line, is_same_rank, len({*own.words} & {*other.words})

    def is_possible(other: VariableIdentity) -> bool:
        is_same_role, is_same_line, _, _ = likeness(other)
        has_no_role = not own.role or not other.role
        is_plausible = is_same_role or has_no_role or (is_same_line and not is_same_script)
        return own.shape == other.shape and own.is_integer == other.is_integer and is_plausible

    free = [n for n, other in enumerate(others) if n not in taken and is_possible(other)]
    return max(free, key=lambda number: likeness(others[number]), default=None)


def as_tensor(array: Array, dtype: Any) -> Any:
    return tf.constant(array.astype(dtype.as_numpy_dtype, copy=False))


def is_from_keras(thing: Any) -> bool:
    return "keras" in type(thing).__module__ and keras_private.is_library_code(type(thing))


def _is_integer(held: Any) -> bool:
    return bool(held.dtype.is_integer or held.dtype.is_bool)


def _value_of(held: Any) -> Any:
    attrs = ("dtype", held.dtype.base_dtype.as_datatype_enum)
    return tf_private.run_op("ReadVariableOp", 1, [held.handle], attrs)[0]


def _causes(held: Any, origin: Origin) -> List[str]:
    if origin.is_of_a_layer:
        return ["untracked module"] if origin.is_in_module else []
    layer = next(filter(_is_layer, running_objects()), None)
    if layer is None:
        return []
    if type(layer).__name__ == "Lambda":
        return ["untracked Lambda"]
    for attribute in vars(layer).values():
        if isinstance(attribute, tf.Module) and not _is_layer(attribute):
            if origin.is_in_module or any(each is held for each in vars(attribute).values()):
                return ["untracked in_module"]
        elif isinstance(attribute, list) and any(each is held for each in attribute):
            return ["untracked in_list", "untracked variable"]
    return ["untracked variable"]


def running_objects() -> List[Any]:
    """The objects whose methods are running, the innermost first."""
    return [f.f_locals.get("self") for f in frames() if "self" in f.f_code.co_varnames[:1]]


def _library_callers() -> List[Any]:
    """Those between here and the user's line."""
    found = []
    for frame in frames():
        if is_user_file(frame.f_code.co_filename):
            break
        if (
            "self" in frame.f_code.co_varnames[:1]
            and "gradwatch" not in frame.f_globals["__name__"]
        ):
            found.append(frame.f_locals.get("self"))
    return found


def _is_layer(thing: Any) -> bool:
    return any(kind.__name__ == "Layer" for kind in type(thing).__mro__)


def _is_users(thing: Any) -> bool:
    module = type(thing).__module__
    return not keras_private.is_library_code(type(thing)) and not module.startswith("gradwatch")


def _is_bookkeeper(thing: Any) -> bool:
    return any(_BOOKKEEPERS.search(kind.__name__) for kind in type(thing).__mro__)


def is_inside_keras_layer() -> bool:
    """Return whether one of Keras's own layers, and not a model, is the caller."""
    objects = (each for each in _library_callers() if not isinstance(each, tf.GradientTape))
    caller = next(objects, None)
    return _is_layer(caller) and is_from_keras(caller) and not hasattr(caller, "fit")
