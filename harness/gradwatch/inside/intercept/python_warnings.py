"""Hear Python's warnings, and still let them be shown."""

import warnings
from typing import Any, Callable

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import Place


def report_warnings(patches: Patches, on_warning: Callable[[str, Place], None]) -> None:
    def show(original: Any, message: Any, category: Any, file: str, line: int, *more: Any) -> None:
        on_warning(str(message), Place(file, line))
        original(message, category, file, line, *more)

    patches.wrap(warnings, "showwarning", show)
