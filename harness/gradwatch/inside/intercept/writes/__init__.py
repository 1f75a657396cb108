"""Set aside what a script writes, so that running it changes none of the user's files.

`overlay` decides where each path leads. The other modules make Python's standard library,
TensorFlow and other libraries ask it before they use a path.
"""

import functools
from typing import Any, Dict, Sequence

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.writes.libraries import (
    redirect_libraries,
    when_imported,
    wrap_when_imported,
)
from gradwatch.inside.intercept.writes.overlay import Overlay
from gradwatch.inside.intercept.writes.standard_library import redirect_standard_library
from gradwatch.inside.intercept.writes.tensorflow_io import redirect_tensorflow


def set_writes_aside(folder: str, exempt: Sequence[str], preamble: str) -> None:
    """From now on, this process and its `multiprocessing` workers write only into `folder`.

    Args:
        folder: An existing folder, which receives the copies.
        exempt: Folders that are still written directly.
        preamble: Python code that makes gradwatch importable in a new interpreter.
    """
    overlay, patches = Overlay(folder, exempt), Patches()
    redirect_standard_library(overlay, patches)
    redirect_libraries(overlay, patches)
    when_imported("tensorflow", functools.partial(redirect_tensorflow, overlay, patches))
    call = f"set_writes_aside({folder!r}, {list(exempt)!r}, {preamble!r})"
    code = f"{preamble}\nfrom {__name__} import set_writes_aside\n{call}"

    class Preparation:
        """A spawned worker first unpickles its preparation data, which runs this code."""

        def __reduce__(self) -> Any:
            return exec, (code, {})

    def prepare(original: Any, *arguments: Any, **options: Any) -> Dict[str, Any]:
        return {**original(*arguments, **options), "gradwatch": Preparation()}

    for module in ("multiprocessing.spawn", "joblib.externals.loky.backend.spawn"):
        wrap_when_imported(patches, module, "get_preparation_data", prepare)
