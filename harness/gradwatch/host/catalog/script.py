"""A case as a script that runs by itself, with the set-up that the probe gives it."""

import ast
from collections.abc import Sequence

from gradwatch.host.catalog.case import Case
from gradwatch.host.project import PACKAGE

_SETUP = PACKAGE / "inside" / "intercept" / "setup.py"
_ENDING = """


if __name__ == "__main__":
    for function in [{functions}]:
        try:
            print(function.__name__, "gives", function())
        except Exception as error:
            print(function.__name__, "raises", type(error).__name__, error)
"""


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


def demonstration(case: Case, names: Sequence[str], *, tensorflow_1: bool = False) -> str:
    """The script with an ending that calls these variants, and prints what is expected."""
    script = standalone_script(case, tensorflow_1=tensorflow_1)
    body = ast.parse(script).body
    guards = [n for n in body if isinstance(n, ast.If) and "__main__" in ast.unparse(n.test)]
    lines = script.split("\n")
    for guard in reversed(guards):
        del lines[guard.lineno - 1 : guard.end_lineno]
    functions = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    truths = (
        f"expected_{name}" if f"expected_{name}" in functions else "expected" for name in names
    )
    shown = [*names, *dict.fromkeys(name for name in truths if name in functions)]
    return "\n".join(lines).rstrip() + _ENDING.format(functions=", ".join(shown))
