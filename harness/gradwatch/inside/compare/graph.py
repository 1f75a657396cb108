"""The ops under one request for gradients, and the place in them at which two sides part.

The sides may run other ops for one layer, so tensors are matched by their values.
"""

import math
from typing import Callable, Dict, Iterable, List, Mapping, Optional, Set, Tuple

from gradwatch.inside.compare.marks import DIFFERS, UNKNOWN, Mark, Marks, as_table
from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, Value
from gradwatch.shared.numeric.tolerances import Array

# A sum may lie behind a reshape and a cast.
_NEAR = 4
_PASSING_ON = ("ReadVariableOp", "Identity", "Reshape", "Cast", "CustomGradient")


class Backward:
    """What one backward pass carried."""

    def __init__(self) -> None:
        self.gradients: Dict[Value, Mark] = {}
        self.outgoing: Dict[Op, List[Mark]] = {}


class Graph:
    def __init__(
        self,
        targets: List[Value],
        ancestry: Ancestry,
        mark_of: Callable[[Value], Optional[Mark]],
        backward: Backward,
        layer_outputs: Mapping[Value, Tuple[str, Place]],
    ) -> None:
        self.targets, self.values, self.mark_of = targets, list(ancestry), mark_of
        self.backward, self._layer_outputs = backward, layer_outputs
        self._results: Dict[Value, List[Value]] = {}
        for value in self.values:
            for argument in value.op.inputs if value.op else ():
                self._results.setdefault(argument, []).append(value)

    @property
    def dtypes(self) -> List[str]:
        return sorted({value.dtype.name for value in self.values if self.mark_of(value)})

    def tables(self) -> List[Array]:
        marked = ((self.mark_of(value), value) for value in self.values)
        pairs = [(mark, self.backward.gradients.get(value)) for mark, value in marked if mark]
        given = [(mark, None) for marks in self.backward.outgoing.values() for mark in marks]
        return [as_table(pairs), as_table(given)]

    def size_behind_targets(self) -> float:
        """Of the terms that were summed last. A loss near zero is only as exact as they are."""
        values, sizes = list(self.targets), [0.0]
        for _ in range(_NEAR):
            marks = [mark for mark in map(self.mark_of, values) if mark and mark.entries]
            sizes += [mark.norm / math.sqrt(mark.entries) for mark in marks]
            values = [x for value in values if value.op for x in value.op.inputs if x.op]
        return max(filter(math.isfinite, sizes))

    def size_behind_gradient(self, source: Value, entries: int) -> float:
        """Of the terms in each entry of its gradient, which may cancel and leave only noise."""
        values, sizes = {source}, [0.0]
        for _ in range(_NEAR):
            results = [result for value in values for result in self._results.get(value, ())]
            marks = filter(None, map(self.backward.gradients.get, results))
            sizes.append(sum(m.norm * math.sqrt(m.entries) for m in marks) / max(entries, 1))
            values = {result for result in results if result.op and result.op.name in _PASSING_ON}
        return max(filter(math.isfinite, sizes))

    def strange_layer_output(self, theirs: Marks) -> Optional[Value]:
        """The first that the other side lacks. A loss can be too blunt to show it."""
        outputs = (
            (value, self.mark_of(value)) for value in self.values if value in self._layer_outputs
        )
        strange = (value for value, mark in outputs if value.op and mark and not theirs.has(mark))
        return min(strange, key=lambda value: value.serial, default=None)

    def layer_at(self, op: Optional[Op]) -> Optional[str]:
        """The public name of the library's layer that ran this op."""
        inside = op is not None and op.site.declared is not None
        later = (value for value in self.values if op and value.op and value.op.time >= op.time)
        outputs = sorted(filter(self._layer_outputs.__contains__, later), key=lambda v: v.serial)
        names = (self._layer_outputs[value] for value in outputs if inside)
        return next((name for name, place in names if op and place == op.site.declared), None)

    def forward_root(self, theirs: Marks) -> Optional[Op]:
        """The first op to give what the other side never has, with no agreement after it."""
        queue = [*filter(None, [self.strange_layer_output(theirs)])] or list(self.targets)
        strange: Set[Value] = set(queue)
        while queue:
            op = queue.pop().op
            for value in op.inputs if op else ():
                mark = self.mark_of(value)
                if value not in strange and mark and not theirs.has(mark):
                    strange.add(value)
                    queue.append(value)
        ops = [value.op for value in strange if value.op and not value.op.only_passes_on]
        at_the_edge = [
            op
            for op in ops
            if any(x.op and self.mark_of(x) and x not in strange for x in op.inputs)
        ]
        return min(at_the_edge or ops, key=lambda op: op.time, default=None)

    def backward_root(self, source: Value, theirs: Marks, given: Marks) -> Optional[Op]:
        """Follow the differing gradients up from a source, to the step that got a right one."""
        value: Optional[Value] = source
        while value is not None:
            between, wrong = self._up_to_known(value, theirs)
            value = max(wrong, key=lambda each: each.serial, default=None)
        ops = sorted(
            {value.op for value in between if value.op}, key=lambda op: op.time, reverse=True
        )
        stepped = [op for op in ops if op in self.backward.outgoing and not op.only_passes_on]
        unheard = (op for op in stepped if not all(map(given.has, self.backward.outgoing[op])))
        return next(unheard, None) or _first_real(reversed(stepped or ops))

    def cut_above(self, source: Value) -> Optional[Op]:
        """The op that was given a gradient, and passed none down toward this source."""
        seen, queue = {source}, [source]
        for value in queue:
            for result in self._results.get(value, ()):
                if result in self.backward.gradients and result.op and result.op.lost:
                    return result.op
                if result not in seen and result not in self.backward.gradients:
                    seen.add(result)
                    queue.append(result)
        return None

    def _up_to_known(self, start: Value, theirs: Marks) -> List[List[Value]]:
        """The values from `start` to the nearest that both sides have, and those that differ."""
        seen: Set[Value] = set()
        wrong, queue = [], [start]
        while queue:
            for value in self._results.get(queue.pop(), ()):
                mark, gradient = self.mark_of(value), self.backward.gradients.get(value)
                if value in seen or mark is None or gradient is None:
                    continue
                seen.add(value)
                status = theirs.compare_gradient(mark, gradient)
                if status == DIFFERS:
                    wrong.append(value)
                elif status == UNKNOWN or (value.op and value.op.only_passes_on):
                    queue.append(value)
        return [list(seen), wrong]


def _first_real(ops: Iterable[Op]) -> Optional[Op]:
    return min(ops, key=lambda op: op.name in _PASSING_ON, default=None)
