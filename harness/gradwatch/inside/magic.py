"""`%%why` in IPython and Jupyter: run a cell under `watch`."""

import ast
import linecache
import re
import sys
from typing import Any

from gradwatch.inside.intercept.places import Place, frames

_DEFAULT_STEPS = 5


def register(shell: Any) -> None:
    def why(line: str, cell: str) -> Any:
        """Run the cell, and say what keeps its training from learning: %%why [--steps N]"""
        from gradwatch.inside.why.watching import watch

        options = re.fullmatch(r"\s*(?:--steps[ =]+([1-9]\d*)\s*)?", line)
        if options is None:
            message = f"%%why does not take {line.strip()!r}. Write %%why or %%why --steps 20."
            raise sys.modules["IPython.core.error"].UsageError(message)
        callers = [Place(frame.f_code.co_filename, 0) for frame in frames()]
        name = next((c.shown_file for c in callers if c.shown_file != c.file), "Cell")
        # The first line stands for the magic's own, so that numbers are those that the cell shows.
        source = shell.transform_cell(f"# %%why\n{cell}")
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        with watch(int(options.group(1) or _DEFAULT_STEPS), quiet=True) as watching:
            try:
                return _run(source, name, shell.user_ns)
            finally:
                print(watching)

    shell.register_magic_function(why, "cell")


def _run(source: str, name: str, names: Any) -> Any:
    """As in any cell, a last expression is the result."""
    module = ast.parse(source, name)
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, name, "exec"), names)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), name, "eval"), names)
    return None
