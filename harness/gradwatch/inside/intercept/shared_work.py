"""Let the calls of a sweep that share a process also share TensorFlow's kernels and traces.

TensorFlow still builds and runs the same graphs. Only its bookkeeping around them is changed, and
it stays changed until the process ends.
"""

import contextlib
import functools
import importlib
from typing import Any, Dict, Sequence

import tensorflow as tf

from gradwatch.inside.intercept import setup
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.tf_private import EagerTensor, module_if_present

_forwardprop = module_if_present("eager.forwardprop")
_native = module_if_present("pywrap_tfe")
# This module and `shared_trace` rely on the way that tf.function has been built since 2.14.
IS_POSSIBLE = hasattr(_forwardprop, "_jvp_exact_config")


def begin_call(may_share: bool) -> None:
    """Seed the random generators, and forget whatever could change the next call's result."""
    if may_share and IS_POSSIBLE:
        _start_sharing().reseed()
    else:
        setup.seed_generators()
    # After 32 traces of an op, forward mode drops static shapes, which changes later results.
    getattr(_forwardprop, "_TRACE_COUNT", {}).clear()


@functools.lru_cache(maxsize=None)
def _start_sharing() -> "_Kernels":
    patches, stacks = Patches(), module_if_present("util.tf_stack")
    # The sweep drops Python stacks from every message, so all ops can have the same one.
    stack = stacks.extract_stack()
    patches.wrap(stacks, "extract_stack", lambda *_, **__: stack)
    tf.debugging.disable_traceback_filtering()
    _native.TFE_Py_RegisterJVPFunction(_ForwardTraces())
    return _Kernels(patches)


class _Kernels:
    """Seeding empties the cache of kernels and optimised graphs, since random kernels have a state.

    Here it is emptied only if a random op has asked for a seed.
    """

    def __init__(self, patches: Patches) -> None:
        self._has_random_kernel = False
        patches.wrap(module_if_present("framework.random_seed"), "get_seed", self._get_seed)

    def reseed(self) -> None:
        with contextlib.closing(Patches()) as patches:
            if not self._has_random_kernel:
                patches.wrap(_native, "TFE_ContextClearCaches", lambda *_: None)
            setup.seed_generators()
        self._has_random_kernel = False

    def _get_seed(self, original: Any, *arguments: Any, **options: Any) -> Any:
        self._has_random_kernel = True
        return original(*arguments, **options)


class _ForwardTraces:
    """Forward mode traces a function for each op, dtype and shape. This finds it in a dictionary.

    TensorFlow's own look-up builds a function type for each op that runs, and compares a new one
    with every trace that it has.
    """

    def __init__(self) -> None:
        self._functions: Dict[Any, Any] = {}
        self._context = module_if_present("eager.context").context
        self._tracing = module_if_present("eager.polymorphic_function.tracing_compilation")
        # Python 3.6 lacks this module, and never gets here.
        replace = importlib.import_module("dataclasses").replace
        self._options = replace(_forwardprop._jvp_exact_config, function_cache=None)

    def __call__(self, op: str, attributes: Any, *operands: Any) -> Any:
        """`operands` has the op's inputs, outputs and tangents, and whether those are batched."""
        *groups, is_batched = operands
        tensors = [tensor for group in groups for tensor in group if tensor is not None]
        if not (all(map(_is_plain, tensors)) and tf.executing_eagerly()):
            return _forwardprop._jvp_dispatch(op, attributes, *operands)
        key = (op, repr(attributes), is_batched, self._context().device_name, *map(_kinds, groups))
        if key not in self._functions:
            arguments = (op, attributes, *operands)
            self._functions[key] = self._tracing.trace_function(arguments, None, self._options)
        function = self._functions[key]
        return function._call_flat(tensors, function.captured_inputs)


def _is_plain(tensor: Any) -> bool:
    """Whether a trace can depend on nothing of this tensor but its dtype and shape."""
    return type(tensor) is EagerTensor and tensor._handle_data is None


def _kinds(tensors: Sequence[Any]) -> Any:
    return tuple(None if t is None else (t._datatype_enum(), t._shape_tuple()) for t in tensors)
