"""Walk the recorded ops back from a loss, and find where the path to a source is cut."""

import heapq
import itertools
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from gradwatch.inside.source.dataflow import flows
from gradwatch.inside.trace.records import Export, Op, TapeRecord, Value

OUTSIDE = "outside"
_READS_ONLY_THE_SHAPE = (
    "Shape",
    "ShapeN",
    "Size",
    "Rank",
    "ZerosLike",
    "OnesLike",
    "VariableShape",
)
# The path with the fewest cuts wins, and then the shortest. An assignment is the last resort.
_STEP_COST = 1e-6
_CUT_COSTS = {None: 0.0, OUTSIDE: 1.0, "no_derivative": 1.0, "assign": 1.5}


class Edge(NamedTuple):
    """`op` made `result`. `cut` says why no gradient comes back through it."""

    op: Op
    result: Value
    cut: Optional[str]


class Ancestry:
    """Every value that the targets were computed from, each with its path of the fewest cuts."""

    def __init__(
        self, targets: Sequence[Value], tape: TapeRecord, follows_writes: bool = True
    ) -> None:
        self._tape, self._follows_writes = tape, follows_writes
        self._toward_target: Dict[Value, Optional[Edge]] = {}
        self.ops: Set[Op] = set()
        order = itertools.count()
        queue: List[Tuple[float, int, Value, Optional[Edge]]]
        queue = [(0.0, next(order), target, None) for target in targets]
        while queue:
            cost, _, value, arrival = heapq.heappop(queue)
            if value in self._toward_target:
                continue
            self._toward_target[value] = arrival
            for earlier, step in self._steps_into(value):
                self.ops.add(step.op)
                is_same_cut = step.cut == OUTSIDE and arrival is not None and arrival.cut == OUTSIDE
                price = _STEP_COST + (0 if is_same_cut else _CUT_COSTS[step.cut])
                heapq.heappush(queue, (cost + price, next(order), earlier, step))

    def __contains__(self, value: Value) -> bool:
        return value in self._toward_target

    def __iter__(self) -> Iterator[Value]:
        return iter(self._toward_target)

    def path_from(self, source: Value) -> List[Edge]:
        path, step = [], self._toward_target[source]
        while step is not None:
            path.append(step)
            step = self._toward_target[step.result]
        return path

    def _steps_into(self, value: Value) -> Iterator[Tuple[Value, Edge]]:
        op = value.op
        if op is None or op.name in _READS_ONLY_THE_SHAPE:
            return
        for index, earlier in enumerate(op.inputs):
            yield earlier, Edge(op, value, self._cut(op, index, value))
        if not self._follows_writes:
            return
        for write in op.writes:
            for earlier in write.inputs[1:]:
                yield earlier, Edge(write, value, "assign")

    def _cut(self, op: Op, index: int, result: Value) -> Optional[str]:
        # Integers and booleans were cut off where they stopped being floats.
        if not op.inputs[index].carries_gradient:
            return None
        is_barrier = index in op.lost or op.is_declared_not_differentiable
        if is_barrier or not result.carries_gradient:
            return "no_derivative"
        return None if self._tape.was_open_at(op.time) else OUTSIDE


def deciding_cut(path: List[Edge]) -> Optional[Edge]:
    """Return the cut nearest the loss, since layers have harmless cuts of their own further up.

    If the tape missed several ops in a row, return the first of them.
    """
    from_loss = list(itertools.dropwhile(lambda step: step.cut is None, reversed(path)))
    missed = list(itertools.takewhile(lambda step: step.cut == OUTSIDE, from_loss))
    return first_real_edge(missed[::-1]) or next(iter(from_loss), None)


def first_real_edge(steps: List[Edge]) -> Optional[Edge]:
    real = [step for step in steps if not step.op.only_passes_on]
    return next(iter(real or steps), None)


class Detours:
    """The exports that come back into a loss, and what each was computed from."""

    def __init__(self, exports: Sequence[Export], tape: TapeRecord) -> None:
        self.exports, self._tape = list(exports)[::-1], tape
        self._ancestries: Dict[Value, Ancestry] = {}

    def carrying(self, source: Value, entries: Set[Op]) -> Optional[Export]:
        """The newest export that comes back at one of `entries` and depends on `source`."""
        return self._search(source, entries, set())

    def of(self, source: Value) -> Iterator[Export]:
        return (export for export in self.exports if source in self._ancestry(export))

    def _search(self, source: Value, ops: Set[Op], seen: Set[int]) -> Optional[Export]:
        latest: Dict[object, Op] = {}
        for op in sorted((op for op in ops if op.takes_host_value), key=lambda op: op.time):
            latest[op.site.stack] = op
        for index, export in enumerate(self.exports):
            later = (op for op in latest.values() if op.time > export.time)
            if index in seen or not any(flows(export.site.stack, op.site.stack) for op in later):
                continue
            seen.add(index)
            ancestry = self._ancestry(export)
            if source in ancestry or self._search(source, ancestry.ops, seen):
                return export
        return None

    def _ancestry(self, export: Export) -> Ancestry:
        if export.value not in self._ancestries:
            self._ancestries[export.value] = Ancestry([export.value], self._tape)
        return self._ancestries[export.value]
