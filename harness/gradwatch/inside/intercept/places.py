"""Tell the user's own code from the libraries under it."""

import contextlib
import functools
import glob
import linecache
import os
import re
import sys
import traceback
from types import FrameType
from typing import Any, Iterable, Iterator, List, NamedTuple, Optional, Set

import gradwatch

_OWN_PACKAGE = os.path.dirname(os.path.abspath(gradwatch.__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_NOT_THE_USERS = re.compile(
    r"[/\\](site|dist)-packages[/\\]|^<(frozen|string|__array_function__|decorator)"
    r"|[/\\](__autograph_generated_file|tmp)\w{8}\.py$"
)
# Frames that only pass a call on, and say nothing about who made it.
_PLUMBING = re.compile(r"[/\\](autograph|util)[/\\]|traceback_utils|gradients_impl|backprop\.py")
_GRADIENT_USERS = re.compile(r"[/\\](tensorflow(_core)?[/\\]python|tensorflow_probability)[/\\]")
_TRAINING_CODE = re.compile(r"[/\\]python[/\\](keras|training)[/\\]")
_claimed: List[str] = []


class Place(NamedTuple):
    file: str
    line: int

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def shown_file(self) -> str:
        """In Jupyter this names the cell, not the temporary file that holds its code."""
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        number = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(self.file)
        return f"Cell In[{number}]" if isinstance(number, int) else self.file


@functools.lru_cache(maxsize=None)
def is_user_file(path: str) -> bool:
    if path.startswith(tuple(_claimed)):
        return True
    is_known = path.startswith((_OWN_PACKAGE, _STANDARD_LIBRARY))
    return not is_known and not _NOT_THE_USERS.search(path) and not _is_installed(path)


def _is_installed(path: str) -> bool:
    """`pip install --target` and build systems put libraries outside of site-packages."""
    folder, name = os.path.split(path)
    while name and os.path.isabs(folder):
        if name in _installed_in(folder):
            return True
        folder, name = os.path.split(folder)
    return False


@functools.lru_cache(maxsize=None)
def _installed_in(folder: str) -> Set[str]:
    """Return the packages and modules that an installer has recorded in this folder."""
    names: Set[str] = set()
    for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
        with contextlib.suppress(OSError), open(record, errors="replace") as lines:
            names.update(re.split("[/,]", line)[0] for line in lines)
    return names


def claim_for_user(paths: Iterable[Optional[str]]) -> None:
    """A module that is run is the user's, even where it is installed."""
    _claimed.extend(path + os.sep * os.path.isdir(path) for path in paths if path)
    is_user_file.cache_clear()


def frames() -> Iterator[FrameType]:
    """Yield the frames of the stack, from the caller outwards."""
    frame: Optional[FrameType] = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def raised_at(error: BaseException) -> Optional[Place]:
    """Return the innermost of the user's lines in the error's traceback."""
    entries = reversed(traceback.extract_tb(error.__traceback__))
    return next(
        (Place(e.filename, e.lineno or 0) for e in entries if is_user_file(e.filename)), None
    )


def user_frames() -> List[FrameType]:
    """Return the user's frames on the stack, the outermost first."""
    return [frame for frame in frames() if is_user_file(frame.f_code.co_filename)][::-1]


def place_of(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno)


def user_place() -> Optional[Place]:
    for frame in frames():
        if is_user_file(frame.f_code.co_filename):
            return Place(frame.f_code.co_filename, frame.f_lineno)
    return None


def library_frame(names: str) -> Optional[FrameType]:
    """Find a frame below the user's line by its function's or its file's name.

    A name may begin with its package, as in `keras:logaddexp`, or a function's with its file.
    """
    wanted = names.split()
    for frame in frames():
        code = frame.f_code
        if is_user_file(code.co_filename):
            break
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = os.path.basename(code.co_filename)
        for name in (code.co_name, file, f"{file}:{code.co_name}"):
            if name in wanted or f"{package}:{name}" in wanted:
                return frame
    return None


def is_library_arithmetic() -> bool:
    """TensorFlow and TFP take gradients for their own ends, and expect some to be None."""
    paths = [frame.f_code.co_filename for frame in frames()]
    if any("parallel_for" in path for path in paths):
        return True
    for path in paths:
        if not path.startswith(_OWN_PACKAGE) and not _PLUMBING.search(path):
            return bool(_GRADIENT_USERS.search(path)) and not _TRAINING_CODE.search(path)
    return False


def name_of(source: Any, position: Optional[int] = None) -> str:
    """The name in the user's code if there is one, and else the one that Keras gave."""
    for frame in frames():
        if source is not None and is_user_file(frame.f_code.co_filename):
            for name, value in [*frame.f_locals.items(), *frame.f_globals.items()]:
                if value is source and not name.startswith("_"):
                    return str(name)
                if name == "self":
                    for attribute, held in getattr(value, "__dict__", {}).items():
                        if held is source:
                            return f"self.{attribute}"
    # An eager tensor raises AttributeError for `name`.
    given = str(getattr(source, "path", None) or getattr(source, "name", "")).partition(":")[0]
    if given not in ("", "Variable"):
        return given
    return "an unnamed variable" if position is None else f"source {position}"
