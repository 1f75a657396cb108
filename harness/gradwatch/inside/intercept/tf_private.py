"""Every use of TensorFlow's private APIs. The tests run it on each release."""

import functools
import importlib
import inspect
from typing import Any, Callable, List, Sequence, Tuple

import tensorflow as tf

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import frames
from gradwatch.inside.intercept.threads import is_python_thread

Around = Callable[..., Any]
_XLA_SWITCHES = ("_jit_compile", "_experimental_compile")
_FUNCTION_MODULES = ("eager.polymorphic_function.polymorphic_function", "eager.def_function")


def _module(*candidates: str) -> Any:
    """Import the first of these modules of `tensorflow.python` that this release has."""
    for name in candidates[:-1]:
        try:
            return importlib.import_module("tensorflow.python." + name)
        except ImportError:
            continue
    return importlib.import_module("tensorflow.python." + candidates[-1])


def module_if_present(name: str) -> Any:
    """Import a module of `tensorflow.python`, or return None if this release lacks it."""
    try:
        return _module(name)
    except ImportError:
        return None


_ops = _module("framework.ops")
_nest = _module("util.nest")
_execute = _module("eager.execute").quick_execute
EagerTensor = _ops.EagerTensor
# Run eagerly, tf.numpy_function is no op: this function hands its argument `inp` to NumPy.
NUMPY_FUNCTION, NUMPY_FUNCTION_INPUTS = "py_func_common", "inp"
# Run eagerly, tf.identity is no op either: it is a copy with a custom gradient of this name.
EAGER_IDENTITY = "_copy"


def flatten(structure: Any) -> List[Any]:
    return list(_nest.flatten(structure))


def pack_like(structure: Any, flat: List[Any]) -> Any:
    return _nest.pack_sequence_as(structure, flat)


def wrap_symbolic_gradients(patches: Patches, around: Around) -> None:
    """`around(original, ys, xs, ...)`: every spelling of tf.gradients ends up here."""
    patches.wrap(_module("ops.gradients_util", "ops.gradients_impl"), "_GradientsHelper", around)


def symbolic_gradient_options(more: Sequence[Any]) -> Tuple[Any, bool, Any]:
    """Return `grad_ys`, whether `stop_gradients` was given, and `unconnected_gradients`."""
    seeds, _, _, _, _, stops, fill = [*more, *[None] * 7][:7]
    return None if seeds is None else flatten(seeds), stops is not None, fill or "none"


def is_building_for_xla() -> bool:
    graph = _ops.get_default_graph()
    while graph is not None:
        context = graph._get_control_flow_context()
        if context is not None and _module("ops.control_flow_util").GetContainingXLAContext(
            context
        ):
            return True
        graph = getattr(graph, "outer_graph", None)
    return False


def can_count_under_xla() -> bool:
    """A compiled function can write only to a variable on its own device, which a replica lacks."""
    with outside_graphs():
        is_eager = tf.executing_eagerly()
    return is_eager and not tf.distribute.has_strategy()


def outside_graphs() -> Any:
    """Return `tf.init_scope()`, which the oldest releases do not export."""
    return _ops.init_scope()


def python_op(function: Callable[..., bool], tensors: List[Any]) -> Any:
    return _module("ops.script_ops").py_func(function, tensors, tf.bool)


def can_trace() -> bool:
    return [int(part) for part in tf.__version__.split(".")[:2]] >= [2, 1]


def report_eager_ops(patches: Patches, on_op: Callable[[str, Any, Any, Any], None]) -> None:
    """`on_op(name, inputs, attrs, outputs)` is called while the op's Python stack is at hand."""
    callbacks, core = _module("framework.op_callbacks"), _module("eager.core")

    context, is_active = _module("eager.context").context(), [True]

    def callback(name: Any, inputs: Any, attrs: Any, outputs: Any, *_: Any, **place: Any) -> None:
        if is_active and place.get("graph") is None and tf.executing_eagerly():
            on_op(name.decode() if isinstance(name, bytes) else name, inputs, attrs, outputs or ())

    def decline(*_: Any) -> None:
        # Each thread has its own list of callbacks, which only that thread can add to.
        if callback not in context.op_callbacks and is_python_thread():
            callbacks.add_op_callback(callback)
        raise core._FallbackException

    def remove() -> None:
        is_active.clear()
        if callback in context.op_callbacks:
            callbacks.remove_op_callback(callback)

    callbacks.add_op_callback(callback)
    patches.on_undo(remove)
    # The C fast path reads variables without telling any callback. Its module is taken from the
    # ops, because on 2.1 an import by name gives a second copy.
    held = vars(_module("ops.gen_math_ops"))
    bindings = held.get("pywrap_tfe") or held["_pywrap_tensorflow"]
    patches.wrap(bindings, "TFE_Py_FastPathExecute", decline)


def wrap_execution(patches: Patches, around: Around) -> None:
    """`around(original, name, count, inputs, attrs, ...)` gives an eager op's outputs."""
    patches.wrap(_module("eager.execute"), "quick_execute", around)


def run_op(name: str, count: int, inputs: Sequence[Any], attrs: Sequence[Any]) -> List[Any]:
    """Run an op that no tape or listener sees. `attrs` has names and values in turn."""
    context = _module("eager.context").context()
    return list(_execute(name.encode(), count, list(inputs), tuple(attrs), context) or ())


def backward_step(
    name: str, attrs: Any, inputs: Any, outputs: Any, incoming: Any, unneeded: Sequence[int]
) -> List[Any]:
    """Call an op's gradient function, as a tape would. The list is empty if it has none."""
    function = _ops._gradient_registry.lookup(name)
    if function is None:
        return []
    op = _module("eager.backprop")._MockOp(attrs, inputs, outputs, name, tuple(unneeded))
    return flatten(function(op, *incoming))


@functools.lru_cache(maxsize=None)
def type_attributes(op_name: str) -> List[str]:
    definition = _module("framework.op_def_registry").get(op_name)
    return [attribute.name for attribute in definition.attr if attribute.type == "type"]


@functools.lru_cache(maxsize=None)
def is_stateless(op_name: str) -> bool:
    definition = _module("framework.op_def_registry").get(op_name)
    return definition is not None and not definition.is_stateful


def is_being_differentiated() -> bool:
    """A tape or a forward accumulator is open."""
    return bool(_module("eager.record", "eager.tape").could_possibly_record())


def not_differentiated() -> Any:
    """A context in which no tape records."""
    return _module("eager.record", "eager.tape").stop_recording()


def report_graph_ops(patches: Patches, on_op: Callable[[str], None]) -> None:
    callbacks = _module("framework.op_callbacks")

    def callback(name: Any, *_: Any, **place: Any) -> None:
        if place.get("graph") is not None:
            on_op(name.decode() if isinstance(name, bytes) else name)

    callbacks.add_op_callback(callback)
    patches.on_undo(lambda: callbacks.remove_op_callback(callback))


def wrap_python_ops(patches: Patches, around: Around) -> None:
    """`around(original, func, ...)` makes the op of a generator, py_function or numpy_function."""
    patches.wrap(_module("ops.script_ops"), "_internal_py_func", around)


def wrap_dataset_elements(patches: Patches, around: Around) -> None:
    """`around(original, iterator)` gives the next element of an iterator over a dataset."""
    patches.wrap(_module("data.ops.iterator_ops").OwnedIterator, "_next_internal", around)


def report_variable_reads(patches: Patches, on_read: Callable[[Any], None]) -> None:
    patches.notify(_module("ops.resource_variable_ops"), "variable_accessed", on_read)


def report_new_variables(patches: Patches, on_made: Callable[[Any], None]) -> None:
    def construct(original: Any, variable: Any, *arguments: Any, **options: Any) -> None:
        original(variable, *arguments, **options)
        on_made(variable)

    patches.wrap(_module("ops.resource_variable_ops").ResourceVariable, "__init__", construct)


def report_value_exports(patches: Patches, on_export: Callable[[Any], None]) -> None:
    """`.numpy()`, `float()` and `__array__` all end up here. The buffer protocol does not."""
    patches.notify(_ops._EagerTensorBase, "_numpy", on_export)


def report_tapes(
    patches: Patches, on_open: Callable[[Any], None], on_close: Callable[[Any], None]
) -> None:
    patches.notify(tf.GradientTape, "_push_tape", on_open)
    patches.notify(tf.GradientTape, "_pop_tape", on_close)


def wrap_backward_steps(patches: Patches, around: Around) -> None:
    """`around(name, attrs, incoming, unneeded, step)`"""
    register = _module("pywrap_tfe", "pywrap_tensorflow").TFE_Py_RegisterGradientFunction
    original = _module("eager.backprop")._gradient_function

    def gradient_function(name: str, attrs: Any, *more: Any) -> Any:
        def step(*incoming: Any) -> Any:
            return original(name, attrs, *more[:3], incoming, *more[4:])

        return around(name, attrs, more[3], more[4] or (), step)

    register(gradient_function)
    patches.on_undo(lambda: register(original))


def wrap_custom_gradients(patches: Patches, replace: Around) -> None:
    """`replace(name, inputs, outputs, backward)` returns the backward function to record."""

    def record(original: Any, name: str, outputs: Any, inputs: Any, *rest: Any, **more: Any) -> Any:
        if rest and tf.executing_eagerly():
            rest = (replace(name, inputs, outputs, rest[0]), *rest[1:])
        return original(name, outputs, inputs, *rest, **more)

    patches.wrap(_module("eager.record", "eager.tape"), "record_operation", record)


def wrap_function_calls(patches: Patches, around: Around) -> None:
    if hasattr(tf, "function"):
        patches.wrap(_module(*_FUNCTION_MODULES).Function, "__call__", around)


def run_functions_eagerly(
    patches: Patches, on_switch: Callable[[bool], None]
) -> Tuple[Callable[[bool], None], bool]:
    """Return TensorFlow's switch and how it stood. The script's own calls go to `on_switch`."""
    functions = _module("eager.def_function")
    switch = getattr(tf.config, "run_functions_eagerly", None) or functions.run_functions_eagerly
    ask = getattr(tf.config, "functions_run_eagerly", lambda: functions.RUN_FUNCTIONS_EAGERLY)
    previous = bool(ask())
    switch(True)
    for name in ("run_functions_eagerly", "experimental_run_functions_eagerly"):
        if hasattr(tf.config, name):
            patches.wrap(tf.config, name, lambda _, run_eagerly: on_switch(run_eagerly))

    def unconverted(original: Any, function: Any, args: Any, kwargs: Any, *a: Any, **k: Any) -> Any:
        # Converted code has other line numbers. Graphs, as in Dataset.map, still need it.
        if tf.executing_eagerly():
            return function(*args, **(kwargs or {}))
        return original(function, args, kwargs, *a, **k)

    patches.wrap(_module("autograph.impl.api"), "converted_call", unconverted)
    return switch, previous


def uses_xla(function: Any) -> bool:
    return any(vars(function).get(name) for name in _XLA_SWITCHES)


def turn_xla_off(function: Any) -> None:
    """This has an effect only before the function's first call."""
    for name in filter(vars(function).get, _XLA_SWITCHES):
        setattr(function, name, False)


def plain_counter(*shape: int) -> Any:
    """Make integer zeros that no distribution strategy mirrors, and no layer or function claims."""
    with tf.init_scope():
        make = _module("ops.resource_variable_ops").ResourceVariable
        return make(tf.zeros(shape, tf.int64), trainable=False, dtype=tf.int64)


def is_first_replica() -> bool:
    """True outside a distribution strategy too."""
    find = getattr(getattr(tf, "distribute", None), "get_replica_context", None)
    replica = find() if find else None
    if replica is None or replica.num_replicas_in_sync == 1:
        return True
    return not tf.get_static_value(replica.replica_id_in_sync_group)


def replica_and_count() -> Tuple[int, int]:
    """Return the number of the replica that is running eagerly and how many there are, or 0, 1."""
    replica = tf.distribute.get_replica_context() if tf.executing_eagerly() else None
    if replica is None or replica.num_replicas_in_sync == 1:
        return 0, 1
    number = replica._replica_id_in_sync_group
    return int(
        peek(number) if isinstance(number, EagerTensor) else number
    ), replica.num_replicas_in_sync


def is_copying_to_replicas() -> bool:
    """A strategy reads the first copy of a variable that it is making, to start the others."""
    return any(frame.f_code.co_name == "create_mirrored_variable" for frame in frames())


def peek(tensor: Any) -> Any:
    """Return the tensor's array, without telling a listener that it left TensorFlow."""
    return tensor._numpy_internal()


def dtype_of(tensor: Any) -> Tuple[str, bool]:
    """Return the name of an eager tensor's dtype, and whether that is floating or complex."""
    return _described_dtype(tensor._datatype_enum())


@functools.lru_cache(maxsize=None)
def _described_dtype(number: int) -> Tuple[str, bool]:
    dtype = tf.as_dtype(number)
    return dtype.name, dtype.is_floating or dtype.is_complex


def serial_number(tensor: Any) -> int:
    """TensorFlow numbers eager tensors in the order in which they are made."""
    number: int = tensor._id
    return number


def next_serial_number() -> int:
    """This makes no tensor, since the first one would fix TensorFlow's configuration."""
    return int(_ops.uid())


@functools.lru_cache(maxsize=None)
def is_declared_not_differentiable(op_name: str) -> bool:
    try:
        return _ops._gradient_registry.lookup(op_name) is None
    except LookupError:
        return False


def watches_variables(tape: Any) -> bool:
    return bool(tape._watch_accessed_variables)


def public_name(function: Any) -> str:
    """Return the name under which the function is exported, such as `tf.concat`, or ""."""
    while inspect.isfunction(function):
        if vars(function).get("_tf_api_names"):
            return "tf." + str(min(vars(function)["_tf_api_names"], key=len))
        exported = flatten(vars(function).get("_api_export_path", ""))[0]
        if exported.startswith("keras.ops."):
            return str(exported)
        function = vars(function).get("__wrapped__")
    return ""


def gradient_functions() -> List[str]:
    """Return the ops with a gradient function. Other registered ops are not differentiable."""
    registry = _ops._gradient_registry
    return sorted(name for name in registry.list() if registry.lookup(name) is not None)


def report_gradient_lookups(patches: Patches, on_lookup: Callable[[str], None]) -> None:
    def lookup(original: Any, registry: Any, name: Any) -> Any:
        found = original(registry, name)
        if registry is _ops._gradient_registry and found is not None:
            on_lookup(name.decode() if isinstance(name, bytes) else name)
        return found

    patches.wrap(type(_ops._gradient_registry), "lookup", lookup)


def end_while_loops(patches: Patches, on_entry: Callable[[], Callable[[], bool]]) -> None:
    """For each eager `tf.while_loop`, `on_entry` returns a test of whether to end it now."""

    def while_loop(original: Any, cond: Any, *more: Any, **options: Any) -> Any:
        if not tf.executing_eagerly():
            return original(cond, *more, **options)
        ends = on_entry()
        return original(lambda *state: not ends() and cond(*state), *more, **options)

    patches.wrap(_module("ops.while_loop", "ops.control_flow_ops"), "while_loop", while_loop)
