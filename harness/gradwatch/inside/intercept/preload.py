"""Do once, before forking, the work that every variant would otherwise repeat.

Nothing here may run an op: that starts TensorFlow's thread pools, which do not survive a fork.
"""

import contextlib
import gc
import importlib
import inspect
import sys
from collections import abc
from typing import Any, Callable


def prepare_for_forking(import_libraries: Callable[[], None]) -> None:
    gc.disable()
    import_libraries()
    for step in (_import_lazy_modules, _fill_registries, _fill_type_caches, _load_autograph):
        # Each step only saves time, and not every release has what it touches.
        with contextlib.suppress(Exception):
            step()
    # A collection in the child would otherwise touch, and so copy, every inherited page.
    if hasattr(gc, "freeze"):
        gc.freeze()  # novermin
    gc.enable()


def can_fork() -> bool:
    """False if the libraries started TensorFlow's runtime by themselves."""
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return getattr(context, "_context_handle", None) is None


def _import_lazy_modules() -> None:
    import tensorflow as tf

    importlib.import_module("numpy.random")
    # The first call indexes every loaded module.
    inspect.getmodule(compile("", "<no module>", "exec"))
    tf.keras.layers  # noqa: B018
    for name in ("concatenate", "flat_map", "from_tensors", "map", "prefetch", "range", "zip"):
        importlib.import_module(f"tensorflow.python.data.ops.{name}_op")


def _fill_registries() -> None:
    """Build the C++ registries without a graph, since even an empty graph starts a thread."""
    kernels = importlib.import_module("tensorflow.python.framework.kernels")
    kernels.get_registered_kernels_for_op("Identity")
    # The first look-up that fails copies the whole op registry, and every first op causes one.
    importlib.import_module("tensorflow.python.framework.op_def_registry").get("NoSuchOp")


def _fill_type_caches() -> None:
    """An abstract class's first isinstance check walks all its subclasses, copying their pages."""
    ops = importlib.import_module("tensorflow.python.framework.ops")
    variables = importlib.import_module("tensorflow.python.ops.resource_variable_ops")
    numpy = importlib.import_module("numpy")
    usual = (ops.EagerTensor, ops.Tensor, variables.ResourceVariable, numpy.ndarray, type(None))
    for abstract in (abc.Mapping, abc.Sequence, abc.Iterable, abc.MutableMapping, abc.MappingView):
        for kind in (*usual, bool, int, float, str, list, tuple, dict):
            issubclass(kind, abstract)


def _load_autograph() -> None:
    import tensorflow as tf

    def sample(values: Any) -> Any:
        return abs(values) if values else None

    tf.autograph.to_graph(sample)
