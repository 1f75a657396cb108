"""Do once, before forking, the work that every variant would otherwise repeat.

Nothing here may run an op: that starts TensorFlow's thread pools, which do not survive a fork.
"""

import contextlib
import gc
import importlib
import inspect
import sys
from typing import Any, Dict, List

_imported: List[str] = []


def prepare_for_forking(request: Dict[str, Any]) -> bool:
    """False if the libraries started TensorFlow's runtime by themselves, so a fork is unsafe."""
    from gradwatch.probe import variant

    if _imported != request["modules"]:
        gc.disable()
        variant.import_libraries(request)
        _imported[:] = request["modules"]
        for step in (_import_lazy_modules, _fill_registries, _load_autograph):
            # Each step only saves time, and not every release has what it touches.
            with contextlib.suppress(Exception):
                step()
        # A collection in the child would otherwise touch, and so copy, every inherited page.
        if hasattr(gc, "freeze"):
            gc.freeze()  # novermin
        gc.enable()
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
    """The C++ registry of kernels is built on first use. Even an empty graph starts a thread."""
    kernels = importlib.import_module("tensorflow.python.framework.kernels")
    kernels.get_registered_kernels_for_op("Identity")


def _load_autograph() -> None:
    import tensorflow as tf

    def sample(values: Any) -> Any:
        with contextlib.suppress():
            return abs(values) if values else None

    tf.autograph.to_graph(sample)
