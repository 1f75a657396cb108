"""Act once a library has been imported, without importing it."""

import importlib.util
import sys
from typing import Any, Callable, Optional, Sequence, Set


class _Finder:
    def __init__(self, names: Sequence[str], callback: Callable[[], None]) -> None:
        self._names, self._callback = names, callback
        self._looking_for: Set[str] = set()
        self._depth = 0

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[Any]:
        if name not in self._names or name in self._looking_for:
            return None
        self._looking_for.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._looking_for.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader.exec_module = self._followed_by_callback(spec.loader.exec_module)
        return spec

    def _followed_by_callback(self, execute: Callable[[Any], None]) -> Callable[[Any], None]:
        def exec_module(module: Any) -> None:
            # TensorFlow and Keras import each other, and are whole only when the outermost ends.
            self._depth += 1
            try:
                execute(module)
                if self._depth == 1:
                    self._callback()
            finally:
                self._depth -= 1

        return exec_module


def after_importing(names: Sequence[str], callback: Callable[[], None]) -> Callable[[], None]:
    """Call `callback` after each import of one of `names`. Return a function that stops this."""
    finder = _Finder(names, callback)
    sys.meta_path.insert(0, finder)
    return lambda: sys.meta_path.remove(finder)
