"""Run a hand-written eager step again: its lines from the tape's `with` to the gradient."""

import ast
import copy
from types import FrameType
from typing import Any, Dict, Iterator, List, Optional, Sequence

from gradwatch.inside.intercept.listener import Action
from gradwatch.inside.intercept.places import frames, is_user_file
from gradwatch.inside.source.dataflow import parsed
from gradwatch.inside.source.queries import spans


class Opening:
    """The user's line at which a tape was opened, and the names as they then stood."""

    def __init__(self, tape: Any) -> None:
        frame = next(_user_frames(), None)
        self.tape, self.is_open, self.frame = id(tape), True, id(frame)
        self.line = frame.f_lineno if frame else 0
        self.names: Dict[str, Any] = dict(frame.f_locals) if frame else {}


class _WithoutReturn(ast.NodeTransformer):
    def visit_Return(self, node: ast.Return) -> ast.AST:
        return ast.copy_location(ast.Expr(node.value) if node.value else ast.Pass(), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node


def eager_step(openings: Sequence[Opening]) -> Optional[Action]:
    """Return None if the step is spread over the code in a way that cannot be run again."""
    running = {id(frame): frame for frame in _user_frames()}
    opening = next((each for each in openings if each.frame in running), None)
    if opening is None:
        return None
    frame = running[opening.frame]
    module = ast.parse("")
    lines = _between(parsed(frame.f_code.co_filename), opening.line, frame.f_lineno)
    module.body = [_WithoutReturn().visit(copy.deepcopy(line)) for line in lines]
    try:
        code = compile(module, frame.f_code.co_filename, "exec")
    except SyntaxError:
        return None
    return lambda: exec(code, {**frame.f_globals, **opening.names})


def _user_frames() -> Iterator[FrameType]:
    return (frame for frame in frames() if is_user_file(frame.f_code.co_filename))


def _between(tree: ast.AST, first: int, last: int) -> List[ast.stmt]:
    """The shortest run of statements in one block that holds both lines."""
    found: List[ast.stmt] = []
    for node in ast.walk(tree):
        for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody")):
            if isinstance(block, list):
                starts, ends = (
                    [i for i, s in enumerate(block) if spans(s, n)] for n in (first, last)
                )
                if starts and ends:
                    found = block[starts[0] : ends[0] + 1]
    return found
