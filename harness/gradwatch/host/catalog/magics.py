"""Turn IPython's syntax, in a cell or an exported notebook, into Python with the same line numbers.

IPython's transformer reads its whole input again after each magic, and gives up after 500. So it
is given one statement at a time.
"""

import ast
import re
import tokenize
from typing import Any

from gradwatch.host.catalog.pasted import rejection

# A line's number, and what to tell the user about it, with `{place}` and `{text}` to fill in.
Note = tuple[int, str]

# Magics that only wrap Python code, which is run without them.
_WRAPPING = "(?:why|time|timeit|capture|prun)"
# Magics that `inside/probe/notebook.py` carries out.
_CARRIED_OUT = "(?:cd|pwd|env|set_env|writefile)"
_WRAPPER_OPTIONS = re.compile(r"(?:-[nr] ?\d+\s+|-[oq]\s+)*")
_IGNORED_CALL = re.compile(
    rf"""[^#]*get_ipython\(\)\.\w+\((?!u?["']%?(?:{_WRAPPING}|{_CARRIED_OUT})\b)"""
)
# In a cell of one line, IPython accepts a magic without its percent sign.
_AUTOMAGIC = re.compile(
    r"(cd|pwd|ls|ll|cat|cp|mv|rm|mkdir|rmdir|clear|env|set_env|pip|conda|time|timeit|run|who|whos"
    r"|matplotlib|load_ext|reload_ext|autoreload|tensorboard|tensorflow_version)(?:$|\s+(?![\s=,]))"
)
_INSTALLING = re.compile(r"(pip3?|conda) install ")
_COLAB_HEADING = "# Commented out IPython magic"
_COLAB_LINE_MAGIC = re.compile(rf"# \s*(?:\w+ ?= ?)?%{_WRAPPING} +\S")
_SKIPPED = "skipped {place}: {text}"


def as_plain_python(source: str, *, is_cell: bool) -> tuple[str, list[Note]]:
    """Return the Python, and a note on each line that is skipped or restored."""
    lines = source.split("\n")
    code = [at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    while code and (magic := re.match(r"\s*%%(\w*)(.*)", lines[code[0]])):
        if re.fullmatch(_CARRIED_OUT, magic[1]):
            call = (magic[1], magic[2].strip(), "\n".join(lines[code[0] + 1 :]))
            return "\n" * code[0] + f"get_ipython().run_cell_magic{call!r}", []
        if not re.fullmatch(_WRAPPING, magic[1]):
            return "", [(code[0] + 1, f"{_SKIPPED} (the whole cell)")]
        lines[code.pop(0)] = ""
    if is_cell and len(code) == 1 and _is_automagic(lines[code[0]].strip()):
        lines[code[0]] = "%" + lines[code[0]].strip()
    notes = _restore_colab_cells(lines)
    notes += [(at + 1, _SKIPPED) for at, line in enumerate(lines) if _IGNORED_CALL.match(line)]
    if rejection("\n".join(lines)):
        notes += _transform(lines, is_cell)
    return "\n".join(lines), sorted(notes)


def _is_automagic(line: str) -> bool:
    """`ls` and `cd /data` are valid Python too, but as Python they would do nothing."""
    magic = _AUTOMAGIC.match(line)
    if magic is None:
        return False
    return bool(re.match(r"$|[-/][\w.-]", line[magic.end() :]) or rejection(line))


def _transform(lines: list[str], is_cell: bool) -> list[Note]:
    """Rewrite `lines` in place."""
    from IPython.core import inputtransformer2

    transformer: Any = inputtransformer2.TransformerManager()  # type: ignore[no-untyped-call]
    if is_cell:
        _remove_indent_and_prompts(lines, transformer)
    notes, start = [], 0
    while start < len(lines):
        end = start + 1
        while lines[end - 1].endswith("\\") and end < len(lines):
            end += 1
        rewritten = _rewritten(lines[start:end], transformer)
        if rewritten is None:
            start = max(end, _end_of_statement(lines, start))
            continue
        python, is_skipped = rewritten
        indent = lines[start].removesuffix(lines[start].lstrip())
        lines[start:end] = [indent + python, *[""] * (end - start - 1)]
        if is_skipped:
            notes.append((start + 1, _SKIPPED))
            start = end
        # Otherwise it is read again: what `%time` wrapped may be a magic, or go on for more lines.
    return notes


def _remove_indent_and_prompts(lines: list[str], transformer: Any) -> None:
    first = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    cleaned = [f"{line}\n" for line in lines[first:]]
    for clean in transformer.cleanup_transforms:
        cleaned = clean(cleaned)
    lines[first:] = "".join(cleaned).removesuffix("\n").split("\n")


def _rewritten(statement: list[str], transformer: Any) -> tuple[str, bool] | None:
    """Python for a statement in IPython's syntax, and whether that leaves the statement out."""
    text = "\n".join(statement).lstrip()
    if _INSTALLING.match(text):
        return "pass", True
    if not re.search("[!%?]", text) or text.startswith("#"):
        return None
    is_changed, (python, *_) = transformer.do_one_token_transform(
        [f"{line}\n" for line in text.split("\n")]
    )
    target, found, call = python.partition("get_ipython().")
    if not (is_changed and found) or rejection(call):
        return None
    method, arguments = call.partition("(")[0], ast.literal_eval(call[call.index("(") :])
    if method != "run_line_magic":
        # A shell command gives the lines that it printed.
        return f"{target}[]" if target else "pass", True
    name, rest = arguments
    if re.fullmatch(_WRAPPING, name) and rest.strip():
        return target + _WRAPPER_OPTIONS.sub("", rest.strip(), count=1), False
    if re.fullmatch(_CARRIED_OUT, name):
        return python.rstrip(), False
    return f"{target}None" if target else "pass", True


def _end_of_statement(lines: list[str], start: int) -> int:
    """Brackets and strings can span lines, and a `%` or `!` inside them is Python's."""
    rest = (lines[at].lstrip() + "\n" for at in range(start, len(lines)))
    if lines[start].strip()[:1] in ("", "#"):
        return start + 1
    try:
        tokens = tokenize.generate_tokens(lambda: next(rest, ""))
        return start + next(token.end[0] for token in tokens if token.type == tokenize.NEWLINE)
    except (tokenize.TokenError, SyntaxError, ValueError, StopIteration):
        return len(lines)


def _restore_colab_cells(lines: list[str]) -> list[Note]:
    """Colab's export comments out a cell that starts with a magic, with all the Python in it."""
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
        elif is_exported and _COLAB_LINE_MAGIC.match(line):
            lines[at] = line[2:]
            notes.append((at + 1, "running {place}, which Colab commented out: {text}"))
    return notes
