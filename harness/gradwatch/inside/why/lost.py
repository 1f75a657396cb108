"""Name the cause of a gradient that is None, or of a backward pass that raised."""

from typing import List, Optional, Sequence

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.source.dataflow import is_kept
from gradwatch.inside.source.queries import is_thrown_away
from gradwatch.inside.trace.paths import (
    OUTSIDE,
    Ancestry,
    Detours,
    Step,
    deciding_cut,
    first_real_step,
)
from gradwatch.inside.trace.records import Export, Op, Value
from gradwatch.inside.why.cause import Asked, Cause, Source, at
from gradwatch.shared.protocol.findings import CANNOT_TELL
from gradwatch.shared.protocol.stable_text import stable_text

_NOTE_LENGTH = 200
_UPDATES = ("Add", "AddV2", "Sub")
DROPPED = "dropped"


class Lost:
    """`began` is the serial number of the first tensor that was made while tracing."""

    def __init__(self, asked: Asked, exports: Sequence[Export], began: int) -> None:
        self._asked, self._began = asked, began
        self._tape, self._ancestry, self._here = asked.tape, asked.ancestry, asked.op.site.place
        self.detours = Detours(exports, asked.tape)

    def why_none(self, source: Source) -> Cause:
        value = source.value
        path = self._ancestry.path_from(value) if value in self._ancestry else None
        dtype = str(getattr(source.held.dtype, "name", source.held.dtype))
        if not dtype.startswith(("float", "bfloat", "complex")):
            place = value.origin or (path[0].op.site.place if path else self._here)
            return Cause("integer_variable", place, f"its dtype is {dtype}, which has no gradient")
        if path is None:
            return self._without_path(value)
        cut = deciding_cut(path)
        return self._unwatched(source, path) if cut is None else self.cut_at(cut)

    def cut_at(self, step: Step) -> Cause:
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
            note = f"It is the backward step of {op.written.label} at {at(op.written.place)}."
            return Cause("no_derivative", op.site.place, f"{op.name} has no derivative", op, note)
        if op.name == "StopGradient":
            explanation = "tf.stop_gradient is on every way to the loss"
        elif step.result.carries_gradient:
            explanation = f"{op.label} has no derivative"
        else:
            explanation = f"{op.label} gives {step.result.dtype.name}, which has no derivative"
        return Cause("no_derivative", op.place, explanation, op)

    def _missed(self, op: Op) -> Cause:
        tape, note = self._tape, None
        opened_in = tape.site.stack[-1][:2] if tape.site.stack else None
        for call in op.site.stack[:-1]:
            if call[:2] == opened_in:
                note = f"It was called from line {call.line}: {call.place.source}"
        if op.time <= tape.starts[0]:
            name, when = "before_tape", "before the tape was opened"
        elif op.time > tape.starts[-1]:
            name, when = "after_tape", "after the tape was closed"
        else:
            name, when = "after_tape", "while the tape was paused"
        details = [call.code.co_name for call in op.site.stack[-1:] if name == "before_tape"]
        if op.site.api.startswith(("tape.", "tf.gradients")):
            details = ["inner_gradient"]
        elif details == ["build"] and op.name != "ConcatV2":
            details = ["computed_in_build", "build"]
        return Cause(name, op.site.place, f"{op.label} ran {when}", op, note, tuple(details))

    def _unwatched(self, source: Source, path: List[Step]) -> Cause:
        value, use = source.value, first_real_step(path)
        watched_at = self._tape.watched.get(value)
        if use is None:
            return Cause("unwatched", self._here, "it is the target, and not watched")
        place, op, made = use.op.site.place, use.op, value.op
        if watched_at is not None:
            if path[0].op.time <= watched_at:
                return Cause("unwatched", place, f"{op.label} used it before tape.watch", op)
        elif not value.is_variable:
            if made is not None and not self._tape.was_open_at(made.time) and is_update(made):
                explanation = f"{made.label} made a tensor, which took the variable's place"
                return Cause("replaced_variable", made.site.place, explanation, made)
            if not self._descends_from_watched(value):
                return Cause("unwatched", place, "it is a tensor that the tape is not watching", op)
        elif not getattr(source.held, "trainable", True):
            return Cause("unwatched", place, "it is not trainable, so the tape ignores it", op)
        elif not tf_private.watches_variables(self._asked.request.tape):
            return Cause("unwatched", place, "the tape has watch_accessed_variables=False", op)
        return Cause(CANNOT_TELL, self._here, "nothing that ran cuts it off")

    def _descends_from_watched(self, value: Value) -> bool:
        ancestry = Ancestry([value], self._tape)
        return any(
            deciding_cut(ancestry.path_from(root)) is None
            for root in ancestry
            if root in self._tape.watched
            or (root.is_variable and tf_private.watches_variables(self._asked.request.tape))
        )

    def _without_path(self, value: Value) -> Cause:
        export = self.detours.carrying(value, {self._asked.op, *self._ancestry.ops})
        if export is not None:
            return detour_at(export)
        if self._tape.branched_in_function:
            reason = "run eagerly, a tf.function skipped a branch, which in a graph gives zeros"
            return Cause(CANNOT_TELL, self._here, reason)
        known = self._derived(value) or self._dropped(value)
        if known is not None:
            return known
        floats = [v for v in self._ancestry if v.carries_gradient and not v.is_variable]
        if any(v.op is None and value.serial < v.serial < self._began for v in floats):
            reason = "the loss does not use it, unless through a tensor made before tracing began"
            return Cause(CANNOT_TELL, self._here, reason)
        kept = next((e for e in self.detours.of(value) if is_kept(e.site.stack)), None)
        note = kept and (
            f"Its value also left TensorFlow at line {kept.site.stack[-1].line}; "
            "no way back from there to the loss was found."
        )
        made = value.origin if value.is_variable else None
        loss = next((target.origin for target in self._asked.op.inputs if target.origin), None)
        return Cause("unused", made or loss or self._here, "the loss never uses it", None, note)

    def _derived(self, value: Value) -> Optional[Cause]:
        """The source is a slice or a function of what the loss was really computed from."""
        made = value.op
        if made is None or value.is_variable:
            return None
        shared = [v for v in Ancestry([value], self._tape) if v in self._ancestry]
        shared = [v for v in shared if v.carries_gradient and self._ancestry.path_from(v)]
        use = first_real_step(self._ancestry.path_from(shared[0])) if shared else None
        if use is None:
            return None
        if use.op.time < made.time:
            explanation = f"{made.label} made it after the forward pass, which never used it"
            return Cause("derived_source", made.site.place, explanation, made)
        explanation = "the loss is computed from the tensor that it was made from, and not from it"
        note = f"It was made at {at(made.site.place, use.op.site.place)}."
        return Cause("derived_source", use.op.site.place, explanation, use.op, note)

    def _dropped(self, value: Value) -> Optional[Cause]:
        """The variable was used under the tape, by a line whose result nothing reads."""
        reached = set()
        last = None
        for op in self._tape.recorded:
            if any(v is value or v.op in reached for v in op.inputs):
                reached.add(op)
                last = op
        if last is None or any(export.value.op in reached for export in self.detours.exports):
            return None
        opened_at = len(self._tape.site.stack) - 1
        for call in reversed(last.site.stack[max(opened_at, 0) :]):
            if last.site.stack != self._tape.site.stack and is_thrown_away(call):
                explanation = "it is used here, and the result is thrown away"
                return Cause("unused", call.place, explanation, None, None, (DROPPED,))
        return None


def detour_at(export: Export) -> Cause:
    explanation = "its value left TensorFlow here, and came back as a constant"
    details = (*export.site.through, export.site.api)
    return Cause("detour", export.site.place, explanation, export.value.op, None, details)


def why_raised(error: BaseException, failed: Op) -> Cause:
    op = failed.written
    if type(error) is LookupError:
        explanation = f"{failed.name} has no registered gradient"
        return Cause("unregistered_gradient", op.place, explanation, failed)
    explanation = f"the backward step of {op.label} raised {type(error).__name__}"
    note = stable_text(str(error))[:_NOTE_LENGTH]
    return Cause("backward_error", op.place, explanation, op, note)


def is_update(op: Op) -> bool:
    return op.name in _UPDATES and any(v.held.is_variable for v in op.inputs)
