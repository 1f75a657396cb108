"""A case as a script that runs by itself, with the set-up that the probe gives it."""

import ast
from pathlib import Path

from gradwatch.catalog.case import Case

_SETUP = Path(__file__).resolve().parents[1] / "probe" / "setup.py"


def standalone_script(case: Case, *, tensorflow_1: bool = False) -> str:
    lines = case.source.rstrip().split("\n")
    if tensorflow_1 and case.eager:
        at = _lines_before_code(case.source)
        lines[at:at] = [_setup_function("enable_eager_execution"), "", ""]
    if "__main__" not in case.source:
        lines += ["", "", 'if __name__ == "__main__":', "    print(repro())"]
    return "\n".join(lines) + "\n"


def _lines_before_code(source: str) -> int:
    module = ast.parse(source)
    body = module.body[1:] if ast.get_docstring(module) is not None else module.body
    first = next(node for node in body if getattr(node, "module", "") != "__future__")
    return min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1


def _setup_function(name: str) -> str:
    source = _SETUP.read_text(encoding="utf-8")
    (node,) = (n for n in ast.parse(source).body if getattr(n, "name", "") == name)
    return f"{ast.get_source_segment(source, node)}\n\n\n{name}()"
