"""Name the cause of one bad gradient, from the record of what ran."""

from typing import Any, List, NamedTuple, Optional, Sequence, Tuple

from gradwatch.diagnose.dataflow import is_kept
from gradwatch.diagnose.paths import OUTSIDE, Ancestry, Detours, Step, deciding_cut, first_real_step
from gradwatch.diagnose.trace import Export, Op, TapeRecord, Value
from gradwatch.intercept import tf_private
from gradwatch.intercept.places import Place
from gradwatch.protocol.findings import CANNOT_TELL

_UPDATES = ("Add", "AddV2", "Sub")
_SELECTIONS = ("Select", "SelectV2")
_SELECTION_REACH = 4


class Cause(NamedTuple):
    name: str
    place: Optional[Place]
    explanation: str
    op: Optional[Op] = None
    note: Optional[str] = None
    # What picks the closest catalogue case, before the op does.
    details: Tuple[str, ...] = ()


class Question:
    """One call of `tape.gradient`. `asking` stands for the call, with the targets as inputs."""

    def __init__(
        self, tape: Any, record: TapeRecord, asking: Op, exports: Sequence[Export], began: int
    ) -> None:
        self._tape, self._record, self._asking, self._began = tape, record, asking, began
        self._ancestry = Ancestry(asking.inputs, record)
        self._detours = Detours(exports, record)

    def why_none(self, source: Any, value: Value) -> Cause:
        path = self._ancestry.path_from(value) if value in self._ancestry else None
        dtype = str(getattr(source.dtype, "name", source.dtype))
        if not dtype.startswith(("float", "bfloat", "complex")):
            place = _origin(value) or (path[0].op.site.place if path else self._asking.site.place)
            return Cause("integer_variable", place, f"its dtype is {dtype}, which has no gradient")
        if path is None:
            return self._without_path(value)
        cut = deciding_cut(path)
        return self._unwatched(source, value, path) if cut is None else self._cut_at(cut)

    def why_not_finite(self, culprit: Op) -> Cause:
        op = _first_forward(culprit)
        note, first = None, _first_not_finite(op)
        if first is not None:
            note = f"The forward value is not finite either, from {first.label} at {_at(first)}."
        details = ("where",) if self._is_selected_away(op) else ()
        explanation = f"the backward step of {op.label} is the first that is not finite"
        return Cause("non_finite", _op_place(op), explanation, op, note, details)

    def _cut_at(self, step: Step) -> Cause:
        op = step.op
        if step.cut == OUTSIDE:
            return self._missed(op)
        if step.cut == "assign":
            handle = op.inputs[0].op
            if handle is not None and handle.site.stack == op.site.stack:
                explanation = "its value was wrapped in a new variable, which has no history"
                return Cause("new_variable", op.site.place, explanation, op)
            explanation = "its value was assigned to a variable, and assignment has no gradient"
            return Cause("assign", op.site.place, explanation, op)
        if op.forward is not None:
            forward = _first_forward(op)
            note = f"It is the backward step of {forward.label} at {_at(forward)}."
            return Cause("no_derivative", op.site.place, f"{op.name} has no derivative", op, note)
        if op.name == "StopGradient":
            explanation = "tf.stop_gradient is on every way to the loss"
        elif step.result.carries_gradient:
            explanation = f"{op.label} has no derivative"
        else:
            explanation = f"{op.label} gives {step.result.dtype.name}, which has no derivative"
        return Cause("no_derivative", _op_place(op), explanation, op)

    def _missed(self, op: Op) -> Cause:
        record, note = self._record, None
        opened_in = record.site.stack[-1][:2] if record.site.stack else None
        for call in op.site.stack[:-1]:
            if call[:2] == opened_in:
                note = f"It was called from line {call.line}: {call.place.source}"
        if op.time <= record.starts[0]:
            details = tuple(call.code.co_name for call in op.site.stack[-1:])
            explanation = f"{op.label} ran before the tape was opened"
            return Cause("before_tape", op.site.place, explanation, op, note, details)
        when = "after the tape was closed" if op.time > record.starts[-1] else "while it was paused"
        return Cause("after_tape", op.site.place, f"{op.label} ran {when}", op, note)

    def _unwatched(self, source: Any, value: Value, path: List[Step]) -> Cause:
        use = first_real_step(path)
        watched_at = self._record.watched.get(value)
        if use is None:
            return Cause("unwatched", self._asking.site.place, "it is the target, and not watched")
        place, op, made = use.op.site.place, use.op, value.op
        if watched_at is not None:
            if path[0].op.time <= watched_at:
                return Cause("unwatched", place, f"{op.label} used it before tape.watch", op)
        elif not value.is_variable:
            if made is not None and not self._record.was_open_at(made.time) and _is_update(made):
                explanation = f"{made.label} made a tensor, which took the variable's place"
                return Cause("replaced_variable", made.site.place, explanation, made)
            if not self._descends_from_watched(value):
                return Cause("unwatched", place, "it is a tensor that the tape is not watching", op)
        elif not getattr(source, "trainable", True):
            return Cause("unwatched", place, "it is not trainable, so the tape ignores it", op)
        elif not tf_private.watches_variables(self._tape):
            return Cause("unwatched", place, "the tape has watch_accessed_variables=False", op)
        return Cause(CANNOT_TELL, self._asking.site.place, "nothing that ran cuts it off")

    def _descends_from_watched(self, value: Value) -> bool:
        ancestry = Ancestry([value], self._record)
        return any(
            deciding_cut(ancestry.path_from(root)) is None
            for root in ancestry
            if root in self._record.watched
            or (root.is_variable and tf_private.watches_variables(self._tape))
        )

    def _without_path(self, value: Value) -> Cause:
        export = self._detours.carrying(value, {self._asking, *self._ancestry.ops})
        if export is not None:
            explanation = "its value left TensorFlow here, and came back as a constant"
            details = (*export.site.through, export.site.api)
            return Cause("detour", export.site.place, explanation, export.value.op, None, details)
        here = self._asking.site.place
        if self._record.branched_in_function:
            reason = "run eagerly, a tf.function skipped a branch, which in a graph gives zeros"
            return Cause(CANNOT_TELL, here, reason)
        if any(v.op is None and value.serial < v.serial < self._began for v in self._floats()):
            reason = "the loss does not use it, unless through a tensor made before tracing began"
            return Cause(CANNOT_TELL, here, reason)
        kept = next((e for e in self._detours.of(value) if is_kept(e.site.stack)), None)
        note = kept and (
            f"Its value also left TensorFlow at line {kept.site.stack[-1].line}; "
            "no way back from there to the loss was found."
        )
        made = _origin(value) if value.is_variable else None
        loss = next(filter(None, map(_origin, self._asking.inputs)), here)
        return Cause("unused", made or loss, "the loss never uses it", None, note)

    def _floats(self) -> List[Value]:
        return [
            value for value in self._ancestry if value.carries_gradient and not value.is_variable
        ]

    def _is_selected_away(self, culprit: Op) -> bool:
        frontier = [
            op for op in self._ancestry.ops if op.name in _SELECTIONS and op.time > culprit.time
        ]
        for _ in range(_SELECTION_REACH):
            frontier = [value.op for op in frontier for value in op.inputs if value.op is not None]
            if culprit in frontier:
                return True
        return False


def why_raised(error: BaseException, failed: Op) -> Cause:
    op = _first_forward(failed)
    if type(error) is LookupError:
        explanation = f"{failed.name} has no registered gradient"
        return Cause("unregistered_gradient", _op_place(op), explanation, failed)
    explanation = f"the backward step of {op.label} raised {type(error).__name__}"
    return Cause("backward_error", _op_place(op), explanation, op)


def _is_update(op: Op) -> bool:
    return op.name in _UPDATES and any(v.op and v.op.name == "ReadVariableOp" for v in op.inputs)


def _first_forward(op: Op) -> Op:
    """A second derivative's forward ops are themselves part of a backward pass."""
    while op.forward is not None:
        op = op.forward
    return op


def _first_not_finite(op: Op) -> Optional[Op]:
    first = None
    while True:
        earlier = [value.op for value in op.inputs if value.op is not None and not value.is_finite]
        if not earlier:
            return first
        first = op = earlier[0]


def _origin(value: Value) -> Optional[Place]:
    return None if value.op is None else value.op.site.place


def _op_place(op: Op) -> Optional[Place]:
    return op.site.layer or op.site.place


def _at(op: Op) -> str:
    place = _op_place(op)
    return f"line {place.line}" if place else "an unknown line"
