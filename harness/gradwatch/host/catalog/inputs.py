"""The files and variables that a case may read, as far as its text tells."""

import ast
import contextlib
import functools
import itertools
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.pasted import rejection
from gradwatch.host.files import decode, digest

_MAY_READ = re.compile(r"""__file__|environ|getenv|["'](/|~|[A-Za-z]:\\)""")
_IMPORTED = re.compile(r"(?m)(?:\bimport|\bfrom|import_module\()[ \"']*(\w+(?:, *\w+)*)")
_FOLDERS_UP = 4
_MOST_FILES = 5000


def state_of_inputs(case: Case) -> str:
    """Return a digest that changes whenever an input does, or "" for a case with no inputs."""
    states = [_state(path) for path in _inputs(case.path, case.source, set())]
    return digest(*states) if states else ""


def _inputs(path: Path, source: str, seen: set[Path]) -> Iterator[Path | str]:
    folder = path.parent
    if "sys.path" in source:
        # It may import from anywhere, so it always counts as changed.
        yield uuid.uuid4().hex
    for name in sorted(
        {n for names in _IMPORTED.findall(source) for n in re.findall(r"\w+", names)}
    ):
        package = folder / name
        helpers = sorted(package.rglob("*.py")) if package.is_dir() else [folder / f"{name}.py"]
        for helper in (each for each in helpers if each.is_file() and each not in seen):
            seen.add(helper)
            yield helper
            yield from _inputs(helper, decode(helper.read_bytes(), "replace"), seen)
    if not _MAY_READ.search(source):
        return
    looks_around = "__file__" in source
    if looks_around:
        # The case may compute a file's name, so every data file beside it counts as an input.
        beside = (each for each in sorted(folder.iterdir()) if each.name != "__pycache__")
        yield from (each for each in beside if each.suffix != ".py" and each.name[0] != ".")
    for text in _strings(source):
        if text in os.environ and re.search(r"environ|getenv", source):
            text = os.environ[text]
            yield text
        bases = [folder, *folder.parents][:_FOLDERS_UP] if looks_around else []
        for candidate in (os.path.expanduser(text), *(os.path.join(base, text) for base in bases)):
            if os.path.isabs(candidate) and text.strip("/.") and os.path.exists(candidate):
                yield Path(candidate)


@functools.cache
def _strings(source: str) -> list[str]:
    nodes = () if rejection(source) else ast.walk(ast.parse(source))
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return sorted({value for value in values if isinstance(value, str) and 0 < len(value) < 999})


def _state(read: Path | str) -> str:
    if isinstance(read, str):
        return read
    paths = [read, *itertools.islice(read.rglob("*"), _MOST_FILES)] if read.is_dir() else [read]
    if len(paths) > _MOST_FILES:
        # Too many to look at, so it always counts as changed.
        return uuid.uuid4().hex
    states = []
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            if "__pycache__" not in path.parts and not path.is_dir():
                status = path.stat()
                states.append(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    return "\n".join(states)
