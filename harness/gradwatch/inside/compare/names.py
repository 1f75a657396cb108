"""The public names of the layers, optimizers and distributions that a script uses."""

import sys
from typing import Any, List, Set, Tuple

from gradwatch.inside.intercept import keras_private
from gradwatch.inside.intercept.places import frames, is_user_file
from gradwatch.inside.trace.records import Site


class PublicNames:
    def __init__(self) -> None:
        self._parts: List[Any] = []
        self._methods: Set[str] = set()

    def note_part(self, part: Any) -> None:
        if not keras_private.is_library_code(type(part)):
            return
        # An optimizer must not be kept alive here, since `compare` waits for those that are.
        if hasattr(part, "apply_gradients"):
            self._methods.add(name_of_part(part))
        else:
            self._parts.append(part)

    def of_parts(self) -> Tuple[str, ...]:
        names = {*self._methods, *map(name_of_part, self._parts)}
        activations = (vars(part).get("activation") for part in self._parts)
        names |= {f"keras.activations.{f.__name__}" for f in activations if hasattr(f, "__code__")}
        return tuple(sorted(names))

    def with_distribution(self, site: Site) -> Site:
        """An op inside a method of TFP's is put down to that method."""
        outermost = None
        for frame in frames() if "tensorflow_probability" in sys.modules else ():
            if is_user_file(frame.f_code.co_filename):
                break
            if (
                "self" in frame.f_code.co_varnames[:1]
                and "_probability" in frame.f_code.co_filename
            ):
                outermost = frame
        kind = type(outermost.f_locals.get("self")) if outermost else object
        group = kind.__module__.split(".")[2:3]
        if outermost is None or group not in (["distributions"], ["bijectors"]):
            return site
        api = f"tfp.{group[0]}.{kind.__name__}.{outermost.f_code.co_name}"
        self._methods.add(api)
        return site._replace(api=api)


def name_of_part(part: Any) -> str:
    group = "optimizers" if hasattr(part, "apply_gradients") else "layers"
    return f"keras.{group}.{type(part).__name__}"
