"""The lines at which the user made, compiled and froze Keras's layers and optimizers."""

import re
import warnings
import weakref
from typing import Any, Dict, Generic, Optional, Tuple, TypeVar

from gradwatch.inside.intercept.interceptor import Interceptor
from gradwatch.inside.intercept.listener import Listener
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import Place, frames, is_user_file, user_place

Fact = TypeVar("Fact")
# What a library makes inside these, the user did not write.
_BUILDERS = ("__init__", "build", "call", "_build_from_signature")
_RESTORES_FREEZING = "_set_trainable_state"
_NUMPY_TROUBLE = re.compile(r"(invalid value|divide by zero|overflow) encountered")


class ByIdentity(Generic[Fact]):
    """Keeps no part alive, and never compares one."""

    def __init__(self) -> None:
        self._facts: Dict[int, Tuple[Fact, Any]] = {}

    def set(self, part: Any, fact: Fact) -> None:
        key, facts = id(part), self._facts
        facts[key] = fact, weakref.ref(part, lambda _: facts.pop(key, None))

    def get(self, part: Any) -> Optional[Fact]:
        return self._facts[id(part)][0] if id(part) in self._facts else None


class Parts(Listener):
    def __init__(self, patches: Patches) -> None:
        self._made: ByIdentity[Place] = ByIdentity()
        self._compiled: ByIdentity[Optional[Place]] = ByIdentity()
        self._wishes: ByIdentity[Tuple[bool, Optional[Place]]] = ByIdentity()
        self.made_at, self.compiled_at = self._made.get, self._compiled.get
        #: What the user last set a layer's `trainable` to, and where.
        self.wish_for = self._wishes.get
        self.last_optimizer: Optional[Place] = None
        self.scales_losses = False
        #: The first line at which NumPy warned of a NaN or an infinity.
        self.numpy_warning: Optional[Place] = None
        Interceptor(self, patches)
        patches.wrap(warnings, "showwarning", self._on_warning)

    def part_made(self, part: Any) -> None:
        self.scales_losses |= is_loss_scaler(part)
        place = None if is_loss_scaler(part) else maker_of(part)
        if place is not None:
            self._made.set(part, place)
            if any("Optimizer" in kind.__name__ for kind in type(part).__mro__):
                self.last_optimizer = place

    def model_compiled(self, model: Any) -> None:
        self._compiled.set(model, user_place())

    def trainable_set(self, layer: Any, is_trainable: bool) -> None:
        for frame in frames():
            if is_user_file(frame.f_code.co_filename):
                self._wishes.set(layer, (bool(is_trainable), user_place()))
                return
            if frame.f_code.co_name in (_RESTORES_FREEZING, *_BUILDERS):
                return

    def _on_warning(self, original: Any, message: Any, *more: Any, **options: Any) -> None:
        if self.numpy_warning is None and _NUMPY_TROUBLE.search(str(message)):
            place = Place(more[1], more[2])
            self.numpy_warning = place if is_user_file(place.file) else None
        original(message, *more, **options)


def is_loss_scaler(part: Any) -> bool:
    return any("LossScale" in kind.__name__ for kind in type(part).__mro__)


def maker_of(part: Any) -> Optional[Place]:
    """From inside its constructor: the user's line that makes it, if one does."""
    for frame in frames():
        if frame.f_locals.get("self") is part:
            continue
        if is_user_file(frame.f_code.co_filename):
            return Place(frame.f_code.co_filename, frame.f_lineno)
        if frame.f_code.co_name in _BUILDERS and "self" in frame.f_locals:
            break
    return None
