"""What a notebook's code expects of IPython. Only the magics that wrap Python do anything."""

import builtins
import linecache
import sys
from typing import Any, Callable

WRAPPING_MAGICS = ("why", "time", "timeit", "capture", "prun")


class _Shell:
    def __init__(self, path: str) -> None:
        self._path, self._bodies = path, 0

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in WRAPPING_MAGICS:
            self._run(cell)

    def run_line_magic(self, name: str, line: str) -> Any:
        return self._run(line) if name in WRAPPING_MAGICS and not line.startswith("-") else None

    def magic(self, line: str) -> Any:
        name, _, rest = line.lstrip("%").partition(" ")
        return self._run(rest) if name in WRAPPING_MAGICS and not rest.startswith("-") else None

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments, **options: None

    def _run(self, source: str) -> Any:
        self._bodies += 1
        name, caller = f"{self._path}#magic-{self._bodies}", sys._getframe(2)
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        try:
            code = compile(source.strip(), name, "eval")
        except SyntaxError:
            code = compile(source, name, "exec")
        return eval(code, caller.f_globals, caller.f_locals)


def stand_in_for_ipython(path: str) -> None:
    shell = _Shell(path)
    vars(builtins).setdefault("display", print)
    vars(builtins).setdefault("get_ipython", lambda: shell)
