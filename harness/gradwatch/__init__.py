"""TensorFlow's gradient bugs and pitfalls, measured on every release.

The public names load on first use, so importing the package imports no TensorFlow.
"""

import importlib
import sys
import types

__version__ = "0.1.0"
__all__ = ["GradientLogger", "check", "watch"]

_HOMES = {
    "GradientLogger": "gradwatch.callback",
    "check": "gradwatch.inside.check",
    "watch": "gradwatch.inside.why.watching",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gradwatch.callback import GradientLogger
    from gradwatch.inside.check import check
    from gradwatch.inside.why.watching import watch


def load_ipython_extension(shell: object) -> None:
    """`%load_ext gradwatch` adds `%%why`."""
    importlib.import_module("gradwatch.inside.magic").register(shell)


class _LazyPackage(types.ModuleType):
    """Python 3.6 has no module-level `__getattr__`."""

    def __getattr__(self, name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gradwatch' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)


sys.modules[__name__].__class__ = _LazyPackage
