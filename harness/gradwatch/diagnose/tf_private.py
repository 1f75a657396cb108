"""Every use of TensorFlow's and Keras's private APIs. The tests run it on each release."""

import importlib
import inspect
import sys
from typing import Any, Callable, Iterator, List, Optional, Tuple

import tensorflow as tf

from gradwatch.diagnose.patches import Patches

Around = Callable[..., Any]


def _module(*candidates: str) -> Any:
    """The first of these under tensorflow.python that this release has."""
    for name in candidates[:-1]:
        try:
            return importlib.import_module("tensorflow.python." + name)
        except ImportError:
            continue
    return importlib.import_module("tensorflow.python." + candidates[-1])


_ops = _module("framework.ops")
_nest = _module("util.nest")
EagerTensor = _ops.EagerTensor


def flatten(structure: Any) -> List[Any]:
    return list(_nest.flatten(structure))


def pack_like(structure: Any, flat: List[Any]) -> Any:
    return _nest.pack_sequence_as(structure, flat)


def wrap_symbolic_gradients(patches: Patches, around: Around) -> None:
    """`around(original, ys, xs, ...)`: every spelling of tf.gradients ends up here."""
    patches.wrap(_module("ops.gradients_util", "ops.gradients_impl"), "_GradientsHelper", around)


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


def python_op(function: Callable[..., bool], tensors: List[Any]) -> Any:
    return _module("ops.script_ops").py_func(function, tensors, tf.bool)


def library_classes(module_word: str, class_word: str, method: str) -> Iterator[Any]:
    """The loaded classes that define `method`. Each Keras keeps them somewhere else."""
    for name, module in list(sys.modules.items()):
        if module_word in name and name.startswith(("tensorflow.", "tensorflow_core.", *_KERAS)):
            for value in list(getattr(module, "__dict__", {}).values()):
                is_match = type(value) is not type(module) and inspect.isclass(value)
                if is_match and class_word in value.__name__ and method in vars(value):
                    yield value


_KERAS = ("keras.", "tf_keras.")
