"""Wrap attributes of modules and classes, and put them back."""

import contextlib
import functools
import inspect
from typing import Any, Callable, List, Set, Tuple


class Patches:
    def __init__(self) -> None:
        self._undo: List[Callable[[], Any]] = []
        self._wrapped: Set[Tuple[int, str]] = set()

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """Call `around(original, *arguments)` instead. Wrapping it twice changes nothing."""
        if not self._is_first_time(owner, name):
            return
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            return around(original, *arguments, **options)

        # AutoGraph leaves alone what carries this mark.
        vars(wrapper)["autograph_info__"] = None
        # Keras reads a constructor's arguments with getfullargspec, which ignores __wrapped__.
        with contextlib.suppress(TypeError, ValueError):
            vars(wrapper)["__signature__"] = inspect.signature(original)
        if name in vars(owner):
            self.on_undo(lambda: setattr(owner, name, original))
        else:
            self.on_undo(lambda: delattr(owner, name))
        setattr(owner, name, wrapper)

    def notify(self, owner: Any, name: str, on_call: Callable[[Any], None]) -> None:
        """Call `on_call` with the first argument, and then the original."""

        def around(*arguments: Any, **options: Any) -> Any:
            on_call(arguments[1])
            return arguments[0](*arguments[1:], **options)

        self.wrap(owner, name, around)

    def notify_of_setting(self, owner: Any, name: str, on_set: Callable[[Any, Any], None]) -> None:
        if not self._is_first_time(owner, name):
            return
        original = vars(owner)[name]

        def setter(instance: Any, value: Any) -> None:
            original.fset(instance, value)
            on_set(instance, value)

        setattr(owner, name, original.setter(setter))
        self.on_undo(lambda: setattr(owner, name, original))

    def nested(self) -> "Patches":
        """Return patches that may wrap the same attributes again, and are undone with these."""
        inner = Patches()
        self.on_undo(inner.close)
        return inner

    def on_undo(self, action: Callable[[], Any]) -> None:
        self._undo.append(action)

    def close(self) -> None:
        while self._undo:
            self._undo.pop()()
        self._wrapped.clear()

    def _is_first_time(self, owner: Any, name: str) -> bool:
        is_new = (id(owner), name) not in self._wrapped
        self._wrapped.add((id(owner), name))
        return is_new
