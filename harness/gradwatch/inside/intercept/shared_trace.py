"""Run one trace of a function both as a graph and under XLA, where that changes nothing.

While `tf.function` traces for XLA, the outermost graph has an XLA control flow context, and some
of TensorFlow's code then builds other ops. Code that never asks for that context cannot notice it.
"""

import contextlib
from typing import Any, Callable

import tensorflow as tf

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.tf_private import flatten


class SharedTrace:
    """`function` takes one nest of tensors, whose shapes and dtypes are the same in every call."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._graph: Any = None
        self._compiled: Any = None
        self._has_asked_for_context = False

    def in_graph(self, tensors: Any) -> Any:
        if self._graph is None:
            self._graph = tf.function(self._watched, autograph=False).get_concrete_function(tensors)
        return _called(self._graph, tensors)

    def under_xla(self, tensors: Any) -> Any:
        if self._compiled is None:
            self._compiled = self._for_xla()
        return self._compiled(tensors)

    def _for_xla(self) -> Any:
        compiled = tf.function(self._function, autograph=False, jit_compile=True)
        if self._graph is None or self._has_asked_for_context:
            return compiled
        attributes = compiled._generate_tracing_options(self._function, None).attributes
        twin = self._graph.from_func_graph(self._graph.graph, self._graph.function_type, attributes)
        return lambda tensors: _called(twin, tensors)

    def _watched(self, tensors: Any) -> Any:
        outermost = tf.compat.v1.get_default_graph().outer_graph

        def context_of(original: Any, graph: Any) -> Any:
            self._has_asked_for_context |= graph is outermost
            return original(graph)

        with contextlib.closing(Patches()) as patches:
            patches.wrap(tf.Graph, "_get_control_flow_context", context_of)
            return self._function(tensors)


def _called(concrete: Any, tensors: Any) -> Any:
    return concrete._call_flat(flatten(tensors), concrete.captured_inputs)
