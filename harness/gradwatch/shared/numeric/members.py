"""Judge any nesting of iterables and mappings, member by member."""

from collections.abc import Iterable, Mapping
from typing import Any, Callable, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np

from gradwatch.shared.numeric.outcomes import worst
from gradwatch.shared.numeric.status import status_of
from gradwatch.shared.numeric.tolerances import Array, is_numeric, size_of, widen

# An array, `Absent` or `Ragged`; or a list or a dict of trees.
Tree = Any
_SHOWN_VALUES = 12
# Beside the largest value, anything this much smaller is rounding noise.
_NOISE = 1e-6


class Absent(NamedTuple):
    """There is no number to look at; `status` says why."""

    status: str


class Ragged(NamedTuple):
    """One value with rows of different lengths, given for each ragged dimension."""

    values: Array
    row_lengths: List[List[int]]


def gather(value: Any, read_tensor: Callable[[Any], Tree] = lambda value: None) -> Tree:
    """Turn a result into a tree of arrays, reading each generator only once.

    `read_tensor` converts a tensor, and returns None for anything else.
    """
    if value is None:
        return Absent("none")
    tensor = read_tensor(value)
    if tensor is not None:
        return tensor
    if isinstance(value, Mapping):
        return {str(name): gather(member, read_tensor) for name, member in value.items()}
    if hasattr(value, "__array__"):
        value = np.asarray(value)
        if value.dtype.kind != "O" or not value.ndim:
            return value
    if isinstance(value, (str, bytes)) or not isinstance(value, Iterable):
        return np.asarray(value)
    members = list(value)
    # A list of Python numbers is one array. As separate members, a single 0 among them would be
    # reported as a zero gradient.
    if _plain_shape(members) is not None:
        return np.array(members)
    return [gather(member, read_tensor) for member in members]


def judge(
    observed: Tree, truth: Tree, rtol: Optional[float] = None, atol: Optional[float] = None
) -> str:
    """Return the worst outcome among the members. Pass None as `truth` if no value is expected."""
    return worst(
        member.status if isinstance(member, Absent) else status_of(member, wanted, rtol, atol)
        for member, wanted in _pairs(observed, truth)
    )


def show(tree: Tree) -> Optional[str]:
    """Return the first values as rounded text, or None if there are none."""
    array = _joined(tree)
    if array is None:
        return None
    flat = array.ravel()[:_SHOWN_VALUES]
    if is_numeric(array):
        noise = size_of(widen(flat)) * _NOISE
        # Python's own abs() can raise for a complex number that is huge, or NaN.
        shown = [f"{0 if np.abs(x) < noise else x + 0:.4g}" for x in widen(flat).tolist()]
    else:
        shown = [type(x).__name__ if array.dtype.kind == "O" else repr(x) for x in flat.tolist()]
    if array.ndim == 0:
        return shown[0]
    text = f"[{', '.join(shown)}{', ...' if array.size > _SHOWN_VALUES else ''}]"
    return text if array.ndim == 1 else f"{text} of shape {array.shape}"


def _pairs(observed: Tree, truth: Tree) -> Iterator[Tuple[Any, Array]]:
    """Pair each array with its expected value. A mismatch in nesting gives a `wrong` member."""
    if isinstance(truth, Absent):
        truth = None
    if isinstance(observed, Absent):
        yield observed, None
    elif isinstance(observed, dict) and isinstance(truth, dict):
        for name in {*observed, *truth}:
            yield from _pairs(observed.get(name, Absent("missing")), truth.get(name))
    elif isinstance(observed, (dict, list)) or _has_gaps(truth):
        members, truths = _members(observed), _members(truth)
        if members is None or truths is None or len(members) != len(truths):
            members = [observed] if members is None else members
            truths = [None] * len(members)
            if truth is not None:
                yield Absent("wrong"), None
        elif not members:
            yield Absent("ok"), None
        for member, wanted in zip(members, truths):
            yield from _pairs(member, wanted)
    else:
        array = observed.values if isinstance(observed, Ragged) else observed
        wanted = None if truth is None else _shaped_like(observed, truth)
        yield array, wanted
        if wanted is None and truth is not None:
            yield Absent("wrong"), None


def _has_gaps(truth: Tree) -> bool:
    return isinstance(truth, list) and any(isinstance(member, Absent) for member in truth)


def _members(tree: Tree) -> Optional[List[Tree]]:
    if isinstance(tree, dict):
        return [tree[name] for name in sorted(tree)]
    if isinstance(tree, list) or getattr(tree, "ndim", 0) > 0:
        return list(tree)
    return None


def _shaped_like(observed: Tree, truth: Tree) -> Array:
    """Return the expected value as one array, or None if its shape does not allow that."""
    if isinstance(truth, Ragged):
        is_alike = isinstance(observed, Ragged) and observed.row_lengths == truth.row_lengths
        return truth.values if is_alike else None
    if isinstance(observed, Ragged) and getattr(truth, "shape", None) != observed.values.shape:
        rows = _members(truth)
        for lengths in observed.row_lengths:
            parts = [_members(row) for row in rows or []]
            if [part if part is None else len(part) for part in parts] != lengths:
                return None
            rows = [item for part in parts for item in part or []]
        truth = rows
    if isinstance(truth, (dict, list)):
        arrays = [_shaped_like(None, member) for member in _members(truth) or []]
        shapes = {getattr(array, "shape", None) for array in arrays}
        return np.array(arrays) if len(shapes) <= 1 and None not in shapes else None
    return None if isinstance(truth, Absent) else truth


def _joined(tree: Tree) -> Array:
    if isinstance(tree, (Ragged, Absent)):
        return getattr(tree, "values", None)
    if not isinstance(tree, (dict, list)):
        return tree
    parts = [_joined(member) for member in _members(tree) or []]
    if any(part is None for part in parts):
        return None
    parts = [part for part in parts if is_numeric(part)] or parts
    if len({part.shape for part in parts}) > 1:
        return np.concatenate([part.ravel() for part in parts])
    return np.array(parts)


def _plain_shape(value: Any) -> Optional[Tuple[int, ...]]:
    if type(value) in (int, float, complex):
        return ()
    shapes = {_plain_shape(member) for member in value} if type(value) in (list, tuple) else set()
    shape = shapes.pop() if len(shapes) == 1 else None
    return None if shape is None else (len(value), *shape)
