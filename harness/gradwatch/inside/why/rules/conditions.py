"""A Python `if` around an update, which a graph tests only once, while it is traced.

Such a script works when it runs eagerly, so the rule reads the text of the lines that ran.
"""

import ast
import functools
from typing import Dict, FrozenSet, Iterator, List, Set

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.source.dataflow import UserFunction, names_in, parsed, statements_of
from gradwatch.inside.source.queries import UPDATE_CALLS, method_calls
from gradwatch.inside.trace.training import Trace
from gradwatch.inside.why.rule import Diagnosis, Rule, diagnose


class ConditionTracedOnce(Rule):
    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        for (code, line), calls in list(trace.graph_lines.items()):
            place = Place(code.file, line)
            if len(calls) > 1 and place not in trace.tensor_branches:
                for name in _changing_names_tested(code, line)[:1]:
                    yield diagnose("traced_once", place, name=name.lstrip("."))


def _changing_names_tested(code: UserFunction, line: int) -> List[str]:
    test = _guards(code.file).get(line)
    if test is None:
        return []
    names = set(names_in(list(ast.walk(test))))
    for statement in reversed(statements_of(code)):
        if statement.last < line and statement.rebinds & names:
            names |= statement.reads
    return sorted((names - code.local_names) & _changing_names(code.file))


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
