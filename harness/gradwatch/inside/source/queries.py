"""What the text of the user's code says, where running five steps of it cannot."""

import ast
import re
from typing import Iterable, Iterator, List, Optional, Set

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.source.dataflow import names_in, parsed, statement_at, statements_of
from gradwatch.inside.trace.records import Call

_TRAINING_CALLS = ("gradient", "gradients", "minimize", "fit", "train_on_batch")
UPDATE_CALLS = ("apply_gradients", "apply", "minimize", "assign_sub", "assign_add", "assign")


def method_calls(node: ast.AST, methods: Iterable[str]) -> Iterator[ast.Call]:
    for each in ast.walk(node):
        if isinstance(each, ast.Call) and getattr(each.func, "attr", "") in methods:
            yield each


def spans(node: ast.AST, line: int) -> bool:
    lines = [getattr(each, "lineno", None) for each in ast.walk(node)]
    last = getattr(node, "end_lineno", None) or max(filter(None, lines))
    return bool(min(filter(None, lines)) <= line <= last)


def has_other_training(executed: Set[Place]) -> bool:
    """Whether the files that these lines are in also train somewhere else."""
    return any(
        not any(place.file == file and spans(call, place.line) for place in executed)
        for file in {place.file for place in executed}
        for call in method_calls(parsed(file), _TRAINING_CALLS)
    )


def has_updates(files: Iterable[str]) -> bool:
    return any(True for file in files for _ in method_calls(parsed(file), UPDATE_CALLS))


def is_set_by_hand(name: str, files: Iterable[str]) -> bool:
    """Whether some line assigns to a variable of this name, as a schedule does."""
    word = name.rpartition(".")[2]
    for file in files:
        for call in method_calls(parsed(file), ("set_value", *UPDATE_CALLS[3:])):
            assert isinstance(call.func, ast.Attribute)
            target = call.args[0] if call.func.attr == "set_value" else call.func.value
            if word in (getattr(target, "id", None), getattr(target, "attr", None)):
                return True
    return False


def where_sources_were_listed(call: Call) -> Place:
    """The line that made the list which this line asks for gradients of; or this line."""
    tree = parsed(call.code.co_filename)
    for asking in method_calls(tree, ("gradient", "minimize")):
        named = [each.value for each in asking.keywords if each.arg in ("sources", "var_list")]
        listed = [*asking.args[1:2], *named]
        if listed and spans(asking, call.line):
            lines = _assignments_to(tree, listed[0])
            earlier = [line for line in lines if line < call.line]
            if lines:
                return Place(call.code.co_filename, max(earlier or lines))
    return call.place


def is_thrown_away(call: Call) -> bool:
    """Whether no later line of the function reads what this line computes."""
    statement, statements = statement_at(call.code, call.line), statements_of(call.code)
    if statement is None or statement.changes:
        return False
    if not statement.rebinds:
        return bool(re.match(r"(?!print\b|tf\.print\b)[\w.\[\]]+\(", call.place.source))
    position, unread = statements.index(statement), set(statement.rebinds)
    if all(name.startswith("_") for name in unread):
        return False
    # A loop may come back to the lines above.
    for later in [*statements[position + 1 :], *statements[:position]]:
        if later.reads & unread:
            return False
        if later.first > statement.last and not _is_nested_deeper(call, later.first):
            unread -= later.rebinds
    return True


def rebinds_what_it_reads(call: Optional[Call]) -> bool:
    statement = statement_at(call.code, call.line) if call else None
    return statement is not None and bool(statement.rebinds & statement.reads)


def _is_nested_deeper(call: Call, line: int) -> bool:
    """Such a line may not run, so it overwrites nothing for certain."""
    nodes = [n for n in ast.walk(parsed(call.code.co_filename)) if isinstance(n, ast.stmt)]
    columns = {node.lineno: node.col_offset for node in reversed(nodes)}
    return columns.get(line, 0) > columns.get(call.line, 0)


def _assignments_to(tree: ast.AST, target: ast.AST) -> List[int]:
    wanted = names_in([target])
    return [
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and wanted and names_in(node.targets) >= wanted
    ]
