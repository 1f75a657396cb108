"""IPython's syntax in a cell or an exported notebook, as Python with the same line numbers."""

import re

from gradwatch.host.catalog.pasted import rejection

# A line, and what to tell of it, with `{place}` and `{text}` to fill in.
Note = tuple[int, str]

_WRAPPING = "(?:why|time|timeit|capture|prun)"
_NOTEBOOK_SYNTAX = re.compile(r"(\s*)([!%?]|[\w., ]+=\s*[!%]|[\w.]+\?+\s*$|(pip3?|conda) install )")
_TIMED = re.compile(rf"(\s*(?:[\w., ]+=\s*)?)%{_WRAPPING}\s+(?:-[nr] ?\d+\s+|-[oq]\s+)*(\S.*)")
_IGNORED_CALL = re.compile(rf"""[^#]*get_ipython\(\)\.\w+\((?!u?["']%?{_WRAPPING}\b)""")
_COLAB_HEADING = "# Commented out IPython magic"
_SKIPPED = "skipped {place}: {text}"


def as_plain_python(source: str) -> tuple[str, list[Note]]:
    """Only lines that Python rejects are changed: a `%` in a string or an expression stays."""
    lines = source.split("\n")
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if re.match(rf"\s*%%(?!{_WRAPPING}\b)", lines[first]):
        return "", [(first + 1, f"{_SKIPPED} (the whole cell)")]
    notes = _restore_colab_cells(lines)
    while rejected := rejection("\n".join(lines)):
        at = rejected[0] - 1
        if timed := _TIMED.fullmatch(lines[at]):
            lines[at] = timed[1] + timed[2]
            continue
        magic = _NOTEBOOK_SYNTAX.match(lines[at])
        if magic is None:
            break
        notes.append((at + 1, _SKIPPED))
        end = at
        while lines[end].endswith("\\") and end + 1 < len(lines):
            end += 1
        # An indented block keeps a body.
        lines[at : end + 1] = [f"{magic[1]}pass" if magic[1] else "", *[""] * (end - at)]
    notes += [(at + 1, _SKIPPED) for at, line in enumerate(lines) if _IGNORED_CALL.match(line)]
    return "\n".join(lines), sorted(notes)


def _restore_colab_cells(lines: list[str]) -> list[Note]:
    """Colab's export comments out a cell that starts with a magic, all its Python included."""
    notes: list[Note] = []
    is_exported = any(line.startswith(_COLAB_HEADING) for line in lines)
    for at, line in enumerate(lines):
        if re.match(rf"# %%{_WRAPPING}\b", line) and is_exported:
            end = at + 1
            while end < len(lines) and (lines[end] == "#" or lines[end].startswith("# ")):
                end += 1
            lines[at + 1 : end] = [text[2:] for text in lines[at + 1 : end]]
            notes.append((at + 1, "running {place}, a cell that Colab commented out: {text}"))
        elif re.match(r"# %%[a-z]", line):
            notes.append((at + 1, f"{_SKIPPED} (the cell is commented out)"))
        elif is_exported and line.startswith("# ") and _TIMED.fullmatch(line[2:]):
            lines[at] = line[2:]
            notes.append((at + 1, "running {place}, which Colab commented out: {text}"))
    return notes
