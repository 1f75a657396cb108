"""A user's own script or notebook, read as it was pasted or saved."""

import ast
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gradwatch.catalog.script_block import read_script_block
from gradwatch.errors import UsageError
from gradwatch.files import DATA_LIMIT, read_python, read_text

_NOTEBOOK_SYNTAX = re.compile(r"(\s*)([!%?]|[\w., ]+=\s*[!%]|[\w.]+\?+\s*$|(pip3?|conda) install )")
# Cell magics whose body is still Python.
_WRAPPING_MAGICS = ("%%why", "%%time", "%%capture", "%%prun")


class Cell(NamedTuple):
    """`name` is what tracebacks call it: the path, with `#cell-N` for a notebook."""

    name: str
    source: str


@dataclass(frozen=True)
class Script:
    path: Path
    cells: tuple[Cell, ...]
    dependencies: tuple[str, ...]
    # To run as `python -m` would. `path` is then the folder to run it in.
    module: str | None = None

    @property
    def folder(self) -> Path:
        return self.path if self.module else self.path.parent


def module_script(name: str) -> Script:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"'{name}' is no module's name. Write it like package.train.")
    return Script(Path.cwd(), (), (), name)


def read_script(given: Path, notify: Callable[[str], None]) -> Script:
    path = given.resolve()
    if path.suffix.lower() == ".ipynb":
        sources = {f"#cell-{number}": source for number, source in _code_cells(given)}
    else:
        sources = {"": read_python(given)}
    cells = []
    dependencies: list[str] = []
    for suffix, source in sources.items():
        block, _ = read_script_block(source, Path(f"{given}{suffix}"))
        dependencies += [*block.dependencies, *block.python_requirements]
        python, skipped = _without_notebook_syntax(source)
        for line, text in skipped:
            notify(f"notice: skipped {given}{suffix}:{line}: {text.strip()}")
        cells.append(Cell(f"{path}{suffix}", python))
    return Script(path, tuple(cells), tuple(dependencies))


def _code_cells(path: Path) -> list[tuple[int, str]]:
    import nbformat

    text = read_text(path, DATA_LIMIT)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cells = nbformat.reads(text, as_version=4).cells  # type: ignore[no-untyped-call]
        return [
            (number, cell.source.replace("\r\n", "\n"))
            for number, cell in enumerate(cells, start=1)
            if cell.cell_type == "code"
        ]
    except (ValueError, AttributeError, TypeError, KeyError, nbformat.ValidationError) as error:
        reason = str(error).partition("\n")[0][:120]
        raise UsageError(f"{path} is not a notebook: {reason}. Save it again as .ipynb.") from None


def _without_notebook_syntax(source: str) -> tuple[str, list[tuple[int, str]]]:
    """Only lines that Python rejects are dropped: a `%` in a string or an expression stays."""
    lines = source.split("\n")
    opening = source.lstrip().partition("\n")[0]
    if opening.startswith("%%") and not opening.startswith(_WRAPPING_MAGICS):
        return "", [(1, f"{opening} (the whole cell)")]
    skipped = []
    while (at := _rejected_line(lines)) is not None and (
        magic := _NOTEBOOK_SYNTAX.match(lines[at])
    ):
        skipped.append((at + 1, lines[at]))
        end = at
        while lines[end].endswith("\\") and end + 1 < len(lines):
            end += 1
        # Line numbers stay, and an indented block keeps a body.
        lines[at : end + 1] = [f"{magic[1]}pass" if magic[1] else "", *[""] * (end - at)]
    return "\n".join(lines), sorted(skipped)


def _rejected_line(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return min(getattr(error, "lineno", None) or 1, len(lines)) - 1
    return None
