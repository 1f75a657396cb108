"""Follow the variables that a script computes with: who made each, and what assigns to it."""

import contextlib
import re
import threading
import weakref
from collections import Counter
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

import tensorflow as tf

from gradwatch.inside.compare.matching import FollowedVariable
from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.keras_private import is_keras_own
from gradwatch.inside.intercept.places import Place, frames, is_user_file, name_of, user_place
from gradwatch.inside.intercept.tensors import as_tensor, eager_tensor_in
from gradwatch.inside.trace.keras_objects import ByIdentity, is_loss_scaler, maker_of
from gradwatch.inside.trace.records import Op, Value, is_write
from gradwatch.inside.trace.subscriber import OpCall, Subscriber
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.shared.training_log import KERAS_LAYER, NO_LAYER, OWN_LAYER, VariableIdentity

# The variables of these classes are not compared: each Keras keeps their state in its own way.
_BOOKKEEPERS = ("Optimizer", "Metric", "LossScale", "SeedGenerator", "Callback")


class _Origin(NamedTuple):
    """The line that made a variable or its layer, and how many that line had made before."""

    place: Optional[Place]
    rank: int = 0
    is_in_module: bool = False
    owner: str = NO_LAYER
    is_by_keras: bool = False
    is_by_script: bool = False
    path: str = ""


class VariableTracker(Subscriber):
    def __init__(self, tracer: Tracer, on_first_use: Callable[[FollowedVariable], None]) -> None:
        self._ops, self._on_first_use = tracer.ops, on_first_use
        #: Whether a variable has been changed by an optimizer, or after it got a gradient.
        self.has_updates = False
        self._followed: Dict[int, FollowedVariable] = {}
        self._ignored: ByIdentity[bool] = ByIdentity()
        self._origins: ByIdentity[_Origin] = ByIdentity()
        self._new_weights: List[Tuple[Any, _Origin]] = []
        self._made: Dict[Tuple[str, bool], int] = Counter()
        self._random: Any = weakref.WeakSet()
        self._thread = threading.local()

    @property
    def followed(self) -> List[FollowedVariable]:
        return list(self._followed.values())

    def find(self, held: Any) -> Optional[FollowedVariable]:
        """Look up a handle, or a variable of TensorFlow's or Keras's."""
        handle = eager_tensor_in(held)
        if handle is None and hasattr(held, "assign"):
            handle = eager_tensor_in(keras_private.tensorflow_variables(held)[0])
        return self._followed.get(id(handle))

    @contextlib.contextmanager
    def updating(self, variables: List[Any]) -> Iterator[None]:
        """Count the assignments inside the block as an optimizer's update of these variables."""
        for variable in filter(lambda each: each is not None, variables):
            for copy in keras_private.tensorflow_variables(variable):
                self.variable_read(copy)
        self._thread.is_updating = True
        try:
            yield
        finally:
            self._thread.is_updating = False

    def part_made(self, part: Any) -> None:
        place = maker_of(part)
        if place is not None and not is_loss_scaler(part) and self._origins.get(part) is None:
            self._origins.set(part, self._next_origin(place, part))

    def weight_added(self, layer: Any, weight: Any) -> None:
        """A weight belongs to the line that made the innermost of its layers."""
        if not keras_private.is_a(layer, *_BOOKKEEPERS):
            layers = [layer, *filter(_is_layer, _callers())]
            origin = next(filter(None, map(self._origins.get, layers)), _Origin(None))
            owner = OWN_LAYER if _is_users(layer) else KERAS_LAYER
            origin = origin._replace(owner=owner, is_by_script=owner == OWN_LAYER)
            self._new_weights.append((weight, origin))

    def op_recorded(self, op: Op, call: OpCall) -> None:
        if op.name == "VarHandleOp":
            self._note_handle(call.outputs[0])
        elif is_write(op.name):
            if self._is_random(op.inputs[-1]):
                self._random.add(op.inputs[0])
            elif op.name == "AssignVariableOp":
                self._random.discard(op.inputs[0])
            variable, is_updating = (
                self.find(call.inputs[0]),
                getattr(self._thread, "is_updating", False),
            )
            if variable is not None:
                variable.is_changed, variable.is_random = True, op.inputs[0] in self._random
                variable.written_at = None if is_updating else op.site
                self.has_updates |= is_updating or variable.had_gradient

    def variable_read(self, variable: Any) -> None:
        is_known = id(variable.handle) in self._followed or self._ignored.get(variable.handle)
        if not is_known and not tf_private.is_copying_to_replicas():
            # Even asking a distributed variable for its name reads it.
            with self._ops.muted():
                self._follow(variable)

    def _follow(self, variable: Any) -> None:
        handle, dtype = variable.handle, variable.dtype.base_dtype
        self._find_new_weights()
        origin = self._origins.get(handle) or _Origin(user_place(), is_by_keras=True)
        is_integer = dtype.is_integer or dtype.is_bool
        is_wanted = dtype.is_floating or dtype.is_complex or (is_integer and origin.is_by_script)
        if not is_wanted or (origin.is_by_keras and _is_called_by_bookkeeper()):
            self._ignored.set(handle, True)
            return
        attrs = ("dtype", dtype.as_datatype_enum)

        def read() -> Any:
            return tf_private.peek(tf_private.run_op("ReadVariableOp", 1, [handle], attrs)[0])

        def assign(array: Any) -> None:
            tf_private.run_op("AssignVariableOp", 0, [handle, as_tensor(array, dtype)], attrs)

        identity = _identity(variable, list(read().shape), origin)._replace(is_integer=is_integer)
        followed = self._followed[id(handle)] = FollowedVariable(identity, dtype.name, read, assign)
        followed.causes = _why_untracked(variable, origin)
        followed.is_random = self._ops.value_of(handle) in self._random
        self._on_first_use(followed)

    def _note_handle(self, handle: Any) -> None:
        callers = _callers(up_to_the_script=True)
        if _is_called_by_bookkeeper():
            self._ignored.set(handle, True)
        elif not any(map(_is_layer, callers)):
            origin = self._next_origin(user_place())._replace(
                is_by_keras=any(map(is_keras_own, callers[1:])),
                is_by_script=all("Variable" in type(caller).__name__ for caller in callers),
            )
            self._origins.set(handle, origin)

    def _is_random(self, value: Value) -> bool:
        """Return whether a value comes from a random op, directly or as a copy of a variable."""
        value = value.held
        if value.op and value.op.name == "CustomGradient" and value.op.inputs:
            return self._is_random(value.op.inputs[0])
        return value in self._random or bool(value.op and value.op.is_random)

    def _next_origin(self, place: Optional[Place], layer: Any = None) -> _Origin:
        key = place.source if place else "", layer is not None
        self._made[key] += 1
        maker = next((each for each in _callers() if _is_users(each) and each is not layer), None)
        is_in_module = isinstance(maker, tf.Module) and not _is_layer(maker)
        return _Origin(place, self._made[key] - 1, is_in_module)

    def _find_new_weights(self) -> None:
        """Keras 3 may make a weight's `tf.Variable` long after `add_weight` has returned."""
        waiting, self._new_weights = self._new_weights, []
        for weight, origin in waiting:
            copies = keras_private.tensorflow_variables(weight)
            if not copies:
                self._new_weights.append((weight, origin))
            for copy in copies:
                self._origins.set(copy.handle, origin._replace(path=name_of(weight)))


def is_called_by_keras_layer() -> bool:
    """Return whether the caller is one of Keras's own layers, other than a model."""
    callers = (x for x in _callers(up_to_the_script=True) if not isinstance(x, tf.GradientTape))
    caller = next(callers, None)
    return _is_layer(caller) and is_keras_own(caller) and not hasattr(caller, "fit")


def _identity(variable: Any, shape: List[int], origin: _Origin) -> VariableIdentity:
    place, name = origin.place, origin.path or name_of(variable)
    file, line, source = (place.shown_file, place.line, place.source) if place else (None, None, "")
    if name.startswith("an unnamed"):
        name = next(iter(re.findall(r"^([\w.]+) *=", source)), name)
    words = re.sub(r"[:_]\d+|/replica", "", origin.path.lower()).replace("self.", "").split("/")
    role = "" if words[-1].startswith(("variable", "an unnamed")) else words[-1]
    return VariableIdentity(name, shape, role, source, origin.rank, words, file, line, origin.owner)


def _why_untracked(variable: Any, origin: _Origin) -> List[str]:
    """Return the reasons for which some release of Keras would leave this variable untrained."""
    if origin.owner != NO_LAYER:
        return ["untracked module"] if origin.is_in_module else []
    layer = next(filter(_is_layer, _callers()), None)
    if layer is None:
        return []
    if type(layer).__name__ == "Lambda":
        return ["untracked Lambda"]
    for attribute in vars(layer).values():
        if isinstance(attribute, tf.Module) and not _is_layer(attribute):
            if origin.is_in_module or any(each is variable for each in vars(attribute).values()):
                return ["untracked in_module"]
        elif isinstance(attribute, list) and any(each is variable for each in attribute):
            return ["untracked in_list", "untracked variable"]
    return ["untracked variable"]


def _callers(up_to_the_script: bool = False) -> List[Any]:
    """Return the objects whose methods are running, the innermost first, without gradwatch's."""
    found = []
    for frame in frames():
        if up_to_the_script and is_user_file(frame.f_code.co_filename):
            break
        is_own = frame.f_globals.get("__name__", "").startswith("gradwatch.")
        if "self" in frame.f_code.co_varnames[:1] and not is_own:
            found.append(frame.f_locals.get("self"))
    return found


def _is_called_by_bookkeeper() -> bool:
    return any(keras_private.is_a(x, *_BOOKKEEPERS) for x in _callers(up_to_the_script=True))


def _is_layer(thing: Any) -> bool:
    return any(kind.__name__ == "Layer" for kind in type(thing).__mro__)


def _is_users(thing: Any) -> bool:
    return not keras_private.is_library_code(type(thing))
