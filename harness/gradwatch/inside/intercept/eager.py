"""Run every `tf.function` eagerly, as its graph would run, and report each op."""

import functools
import inspect
import linecache
from typing import Any, Dict, List, Optional, Sequence

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.listener import OpListener
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import is_user_file

_running: List["EagerExecution"] = []


class EagerExecution:
    def __init__(self, listener: OpListener, patches: Patches) -> None:
        self._listener = listener
        self._tape: Any = None
        self._set_eager, self.is_wanted = tf_private.run_functions_eagerly(patches, self._on_wish)
        _running.append(self)
        patches.on_undo(_running.pop)
        patches.on_undo(lambda: self._set_eager(self.is_wanted))
        tf_private.report_eager_ops(patches, self._on_op)
        tf_private.report_variable_reads(patches, self._on_variable_read)
        tf_private.report_value_exports(patches, listener.value_exported)
        tf_private.wrap_backward_steps(patches, listener.backward_step)
        tf_private.wrap_custom_gradients(patches, listener.custom_gradient_given)
        patches.wrap(tf.GradientTape, "watch", self._on_watch)

    @property
    def tape_for_symbolic_gradients(self) -> Any:
        """`tf.gradients` refuses to run eagerly. A tape that watches everything stands in."""
        return self._tape if tf.executing_eagerly() else None

    def call(
        self, original: Any, function: Any, arguments: Sequence[Any], options: Dict[str, Any]
    ) -> Any:
        path = _file_of(function.python_function)
        if tf.executing_eagerly() and _needs_a_graph(_code_of(function.python_function)):
            self._set_eager(False)
            try:
                return original(function, *arguments, **options)
            finally:
                self._set_eager(True)
        if path is None or not tf.executing_eagerly():
            return original(function, *arguments, **options)
        arguments = [_as_a_graph_takes_it(argument) for argument in arguments]
        options = {name: _as_a_graph_takes_it(value) for name, value in options.items()}
        if self._tape is not None or not _asks_for_symbolic_gradients(path):
            return original(function, *arguments, **options)
        try:
            with tf.GradientTape(persistent=True) as self._tape:
                return original(function, *arguments, **options)
        finally:
            self._tape = None

    def _on_wish(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted

    def _on_op(self, name: str, inputs: Any, attrs: Any, outputs: Any) -> None:
        # A tape decides whether to record an op only after this callback.
        for tensor in inputs if self._tape is not None else ():
            if isinstance(tensor, tf_private.EagerTensor) and tensor.dtype.is_floating:
                self._tape.watch(tensor)
        self._listener.op_ran(name, inputs, attrs, outputs)

    def _on_variable_read(self, variable: Any) -> None:
        if tf.executing_eagerly():
            if self._tape is not None and variable.dtype.is_floating:
                self._tape.watch(variable)
            self._listener.variable_read(variable)

    def _on_watch(self, original: Any, tape: Any, tensor: Any) -> None:
        original(tape, tensor)
        for each in tf_private.flatten(tensor):
            self._listener.tensor_watched(tape, each)


def script_wants_graphs() -> bool:
    """False once the script itself has asked for its functions to run eagerly."""
    return not _running[-1].is_wanted if _running else True


def _code_of(function: Any) -> Any:
    function = inspect.unwrap(function)
    # A method's wrapper holds the real one.
    return getattr(getattr(function, "__func__", function), "__code__", None)


def _needs_a_graph(code: Any) -> bool:
    """Run eagerly, the helpers of forward mode can call each other without end."""
    if code is None or code.co_filename.endswith("forwardprop.py"):
        return code is not None
    return "hessians" in code.co_names and is_user_file(code.co_filename)


def _file_of(function: Any) -> Optional[str]:
    code = _code_of(function)
    return code.co_filename if code is not None and is_user_file(code.co_filename) else None


@functools.lru_cache(maxsize=None)
def _asks_for_symbolic_gradients(path: str) -> bool:
    return any(".gradients(" in line for line in linecache.getlines(path))


def _as_a_graph_takes_it(argument: Any) -> Any:
    is_numbers = isinstance(argument, np.ndarray) and argument.dtype.kind in "biufc"
    return tf.convert_to_tensor(argument) if is_numbers else argument
