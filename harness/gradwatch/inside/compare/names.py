"""Collect the public names of the layers, optimizers and distributions that a script uses."""

import sys
from typing import Any, List, Set, Tuple

from gradwatch.inside.intercept import keras_private
from gradwatch.inside.intercept.places import frames, is_user_file
from gradwatch.inside.trace.keras_objects import is_loss_scaler, maker_of
from gradwatch.inside.trace.records import Op
from gradwatch.inside.trace.subscriber import OpCall, Subscriber
from gradwatch.inside.trace.tracer import Tracer


class PublicNames(Subscriber):
    def __init__(self, tracer: Tracer) -> None:
        self._ops = tracer.ops
        self._names: Set[str] = set()
        self._layers: List[Any] = []

    def used(self) -> Tuple[str, ...]:
        activations = (vars(layer).get("activation") for layer in self._layers)
        names = {f"keras.activations.{f.__name__}" for f in activations if hasattr(f, "__code__")}
        return tuple(sorted(names | self._names))

    def part_made(self, part: Any) -> None:
        if (
            keras_private.is_library_code(type(part))
            and maker_of(part)
            and not is_loss_scaler(part)
        ):
            self._names.add(public_name_of(part))
            # An optimizer must not be kept alive here, since the tracer waits for those that are.
            if not hasattr(part, "apply_gradients"):
                self._layers.append(part)

    def op_recorded(self, op: Op, call: OpCall) -> None:
        """Name an op inside a distribution or bijector after the method that the script called."""
        if "tensorflow_probability" not in sys.modules or op.forward or not self._ops.open_tapes:
            return
        kind, method = object, ""
        for frame in frames():
            code = frame.f_code
            if is_user_file(code.co_filename):
                break
            if "self" in code.co_varnames[:1] and "tensorflow_probability" in code.co_filename:
                kind, method = type(frame.f_locals.get("self")), code.co_name
        group = kind.__module__.split(".")[2:3]
        if group in (["distributions"], ["bijectors"]):
            op.site = op.site._replace(api=f"tfp.{group[0]}.{kind.__name__}.{method}")
            self._names.add(op.site.api)


def public_name_of(layer_or_optimizer: Any) -> str:
    group = "optimizers" if hasattr(layer_or_optimizer, "apply_gradients") else "layers"
    return f"keras.{group}.{type(layer_or_optimizer).__name__}"
