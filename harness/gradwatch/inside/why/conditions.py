"""A Python `if` around an update, which a graph tests only once, while it is traced.

Run eagerly such a script works, so this is read from its text, for the lines that ran.
"""

import ast
import functools
from types import FrameType
from typing import Dict, FrozenSet, Iterator, List, Optional, Set

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.source.dataflow import names_in, parsed, statements_of
from gradwatch.inside.source.queries import UPDATE_CALLS, method_calls
from gradwatch.inside.why.cause import Cause, Conclusion
from gradwatch.inside.why.unmoved import SYMPTOM


class Conditions:
    def __init__(self) -> None:
        self._calls: Dict[Place, Set[int]] = {}
        self._state: Dict[Place, str] = {}
        self._on_tensors: Set[Place] = set()

    def note_line(self, frame: FrameType, call: int) -> None:
        """For a line that would be part of a graph. `call` numbers the calls of that graph."""
        code, line = frame.f_code, frame.f_lineno
        test = _guards(code.co_filename).get(line)
        if test is None:
            return
        names = set(names_in(list(ast.walk(test))))
        for statement in reversed(statements_of(code)):
            if statement.last < line and statement.rebinds & names:
                names |= statement.reads
        changing = sorted((names - set(code.co_varnames)) & _changing_names(code.co_filename))
        if changing:
            place = Place(code.co_filename, line)
            self._state[place] = changing[0].lstrip(".")
            self._calls.setdefault(place, set()).add(call)

    def note_tensor_branch(self, place: Optional[Place]) -> None:
        """AutoGraph turns this one into tf.cond."""
        if place is not None:
            self._on_tensors.add(place)

    def conclusions(self) -> Iterator[Conclusion]:
        for place, calls in self._calls.items():
            if len(calls) > 1 and place not in self._on_tensors:
                explanation = (
                    f"`{self._state[place]}` is a Python value, so a graph tests this once, "
                    "while it is traced, and takes the same branch at every step"
                )
                yield Conclusion(Cause("traced_once", place, explanation), SYMPTOM, None)


@functools.lru_cache(maxsize=64)
def _guards(path: str) -> Dict[int, ast.expr]:
    """The tests of the `if` statements that decide whether something is updated."""
    tree = parsed(path)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    updaters = {node.name for node in functions if list(method_calls(node, UPDATE_CALLS))}
    return {
        node.lineno: node.test
        for node in ast.walk(tree)
        if isinstance(node, ast.If)
        and (list(method_calls(node, UPDATE_CALLS)) or _called_names(node) & updaters)
    }


def _called_names(node: ast.AST) -> Set[str]:
    called = [each.func for each in ast.walk(node) if isinstance(each, ast.Call)]
    return {name.lstrip(".") for name in names_in(called)}


@functools.lru_cache(maxsize=64)
def _changing_names(path: str) -> FrozenSet[str]:
    """Counters, loop variables, and what loops and Keras callbacks assign to."""
    targets: List[ast.AST] = []
    for node in ast.walk(parsed(path)):
        if isinstance(node, (ast.AugAssign, ast.For)):
            targets.append(node.target)
        if isinstance(node, ast.Assign):
            reads = names_in(list(ast.walk(node.value)))
            targets += [t for t in node.targets if _names_of([t]) & reads]
        is_hook = isinstance(node, ast.FunctionDef) and node.name.startswith("on_")
        if is_hook or isinstance(node, (ast.For, ast.While)):
            assignments = [each for each in ast.walk(node) if isinstance(each, ast.Assign)]
            targets += [target for each in assignments for target in each.targets]
    return _names_of(targets)


def _names_of(targets: List[ast.AST]) -> FrozenSet[str]:
    nodes = [each for t in targets for each in getattr(t, "elts", [t])]
    return names_in([node.value if isinstance(node, ast.Subscript) else node for node in nodes])
