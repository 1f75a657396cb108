"""The catalogue case that documents a cause. Each case says so itself, in its `explains`."""

import ast
import functools
import glob
import os
import re
from typing import Dict, Optional

import gradwatch

_PACKAGE = os.path.dirname(os.path.abspath(gradwatch.__file__))
_FOLDERS = (os.path.join(_PACKAGE, "shipped", "cases"), os.path.join(_PACKAGE, "..", "..", "cases"))
# Python 3.6 has no TOML reader. A test holds this to what the host reads.
_EXPLAINS = re.compile(r"(?ms)^# explains = \[(.*?)\]")


@functools.lru_cache(maxsize=None)
def explaining_cases() -> Dict[str, str]:
    """By a cause, or by a cause and a detail: "non_finite Sqrt"."""
    cases = {}
    for path in sorted(glob.glob(os.path.join(glob.escape(_folder()), "*", "*.py"))):
        case_id = "/".join(path[: -len(".py")].split(os.sep)[-2:])
        for listed in _EXPLAINS.findall(_source(case_id)):
            cases.update(dict.fromkeys(re.findall(r'"(.*?)"', listed), case_id))
    return cases


def workaround(case_id: str) -> Optional[str]:
    for node in ast.parse(_source(case_id)).body:
        if isinstance(node, ast.FunctionDef) and node.name.partition("_")[0] == "fix":
            return " ".join((ast.get_docstring(node) or "").split())
    return None


def _folder() -> str:
    return next(filter(os.path.isdir, _FOLDERS), _FOLDERS[0])


def _source(case_id: str) -> str:
    with open(os.path.join(_folder(), case_id + ".py"), encoding="utf-8") as stream:
        return stream.read()
