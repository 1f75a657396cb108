"""The sweep's checks through tf.test.compute_gradient, which cannot move a layer's weights."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from gradwatch.inside.sweep.modes import Modes
from gradwatch.shared.protocol import wire


@functools.lru_cache(maxsize=25)
def function_for(source: str, mode: str, dtype: str) -> Callable[..., Any]:
    """Kept from one point to the next, so that each graph is traced and compiled once."""
    names: dict[str, Any] = {}
    exec(source, names)
    modes = Modes(names["build"](dtype)[0], [], autograph=False)

    def joined(tensors: list[Any]) -> Any:
        return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors if tensor is not None], 0)

    def value(*inputs: Any) -> Any:
        return joined(modes.outputs(list(inputs)))

    def gradient(*inputs: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            output = value(*inputs)
        return joined(tape.gradient(output, inputs))

    def forward(*inputs: Any) -> Any:
        with tf.autodiff.ForwardAccumulator(inputs, tuple(map(tf.ones_like, inputs))) as slopes:
            return slopes.jvp(value(*inputs))

    graphs = {
        m: tf.function(value, autograph=False, jit_compile=m == "xla") for m in ("graph", "xla")
    }
    return {"reverse": value, "second": gradient, "forward": forward, **graphs}[mode]


def main() -> None:
    for task in map(wire.decode, sys.stdin):
        for mode, dtype in task.cells:
            pick = np.asarray if dtype.startswith("complex") else np.real
            inputs = [tf.cast(pick(given.values), dtype) for given in task.inputs]
            # A failing gradient raises here too, and only the time counts.
            with contextlib.suppress(Exception):
                function = function_for(task.source, mode, dtype)
                if mode == "forward":
                    # It has no forward mode: the slope, beside its differences of the value.
                    function(*inputs)
                    function = function_for(task.source, "reverse", dtype)
                tf.test.compute_gradient(function, inputs)
