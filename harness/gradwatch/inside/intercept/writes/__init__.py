"""Set aside what a script writes, so that running it changes none of the user's files.

`overlay` decides where each path leads. The other modules make Python's standard library,
TensorFlow and other libraries ask it before they use a path.
"""

import functools
import sys
from typing import Any, Dict, Sequence

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.writes.libraries import redirect_libraries, when_imported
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
    when_imported("multiprocessing.spawn", functools.partial(_run_in_spawned, patches, code))


def _run_in_spawned(patches: Patches, code: str) -> None:
    """A spawned worker first unpickles its preparation data, and that runs the code."""

    class Preparation:
        def __reduce__(self) -> Any:
            return exec, (code, {})

    def prepare(original: Any, name: str) -> Dict[str, Any]:
        return {**original(name), "gradwatch": Preparation()}

    patches.wrap(sys.modules["multiprocessing.spawn"], "get_preparation_data", prepare)
