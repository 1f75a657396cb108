"""What running a script inside the probe needs of Python's private and global state."""

import atexit
import builtins
import contextlib
import functools
import gc
import io
import sys
import threading
import types
from typing import Any


def new_main_module() -> types.ModuleType:
    """Give the script a `__main__` of its own."""
    # The old module must stay alive, because code that is still running uses its globals.
    sys.modules["__starter__"] = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    return sys.modules["__main__"]


def add_builtins(**values: Any) -> None:
    for name, value in values.items():
        vars(builtins).setdefault(name, value)


@functools.lru_cache(maxsize=None)
def wait_for_threads() -> None:
    """Wait as Python does at the end of a script. Python 3.6 allows this only once."""
    threading._shutdown()  # type: ignore[attr-defined]


def shut_down() -> None:
    """Wait for threads, run exit handlers and flush files, none of which `os._exit` does."""
    wait_for_threads()
    atexit._run_exitfuncs()
    flush_open_files()


def flush_open_files() -> None:
    for held in gc.get_objects():
        if type(held) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                held.flush()
