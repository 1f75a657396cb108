"""Wrap attributes of modules and classes, and put them back."""

import functools
from typing import Any, Callable, List, Set, Tuple


class Patches:
    def __init__(self) -> None:
        self._undo: List[Callable[[], Any]] = []
        self._wrapped: Set[Tuple[int, str]] = set()

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """Call `around(original, *arguments)` instead. Wrapping twice changes nothing."""
        if (id(owner), name) in self._wrapped:
            return
        self._wrapped.add((id(owner), name))
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            return around(original, *arguments, **options)

        # AutoGraph leaves alone what carries this mark.
        vars(wrapper)["autograph_info__"] = None
        if name in vars(owner):
            self.on_undo(lambda: setattr(owner, name, original))
        else:
            self.on_undo(lambda: delattr(owner, name))
        setattr(owner, name, wrapper)

    def on_undo(self, action: Callable[[], Any]) -> None:
        self._undo.append(action)

    def close(self) -> None:
        while self._undo:
            self._undo.pop()()
        self._wrapped.clear()
