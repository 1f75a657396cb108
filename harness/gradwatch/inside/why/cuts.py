"""Find what cuts a source off from the loss. The rules for lost gradients and terms share this."""

from typing import List, Optional, Set

from gradwatch.inside.source.dataflow import is_kept
from gradwatch.inside.source.queries import is_thrown_away
from gradwatch.inside.trace.paths import (
    OUTSIDE,
    Ancestry,
    Detours,
    Edge,
    deciding_cut,
    first_real_edge,
)
from gradwatch.inside.trace.records import Export, Op, Value
from gradwatch.inside.trace.training import GradientRecord, Source, Trace
from gradwatch.inside.why.rule import Diagnosis, at, diagnose
from gradwatch.shared.protocol.findings import CANNOT_TELL


class Cuts:
    def __init__(self, record: GradientRecord, trace: Trace) -> None:
        self._record, self._began = record, trace.began
        self._tape, self._ancestry, self._here = record.tape, record.ancestry, record.site.place
        self.detours = Detours(trace.exports, record.tape)

    def why_none(self, source: Source) -> Diagnosis:
        value = source.value
        path = self._ancestry.path_from(value) if value in self._ancestry else None
        if not source.dtype.startswith(("float", "bfloat", "complex")):
            place = value.origin or (path[0].op.site.place if path else self._here)
            return diagnose("integer_variable", place, dtype=source.dtype)
        if path is None:
            return self._without_path(value)
        cut = deciding_cut(path)
        return self._unwatched(source, path) if cut is None else self.cut_at(cut)

    def cut_at(self, edge: Edge) -> Diagnosis:
        op = edge.op
        if edge.cut == OUTSIDE:
            return self._outside_the_tape(op)
        if edge.cut == "assign":
            handle = op.inputs[0].op
            is_new = handle is not None and handle.site.stack == op.site.stack
            return diagnose("new_variable" if is_new else "assign", op.site.place, op=op)
        if op.forward is not None:
            note = f"It is the backward step of {op.written.label} at {at(op.written.place)}."
            place = op.site.place
            return diagnose("no_derivative", place, "backward", op=op, note=note, name=op.name)
        if op.name == "StopGradient" or edge.result.carries_gradient:
            return diagnose("no_derivative", op.place, *op.site.through, op=op)
        return diagnose("no_derivative", op.place, "dtype", op=op, dtype=edge.result.dtype)

    def _outside_the_tape(self, op: Op) -> Diagnosis:
        tape, note = self._tape, None
        opened_in = tape.site.stack[-1][:2] if tape.site.stack else None
        for entry in op.site.stack[:-1]:
            if entry[:2] == opened_in:
                note = f"It was called from line {entry.line}: {entry.place.source}"
        is_before = op.time <= tape.starts[0]
        details = ["paused"] if tape.starts[0] < op.time <= tape.starts[-1] else []
        if op.site.api.startswith(("tape.", "tf.gradients")):
            details.append("inner_gradient")
        elif is_before and op.site.stack and op.site.stack[-1].code.name == "build":
            details += ["build"] if op.name == "ConcatV2" else ["computed_in_build", "build"]
        cause = "before_tape" if is_before else "after_tape"
        return diagnose(cause, op.site.place, *details, op=op, note=note)

    def _unwatched(self, source: Source, path: List[Edge]) -> Diagnosis:
        value, use = source.value, first_real_edge(path)
        watched_at = self._tape.watched.get(value)
        if use is None:
            return diagnose("unwatched", self._here, "target")
        place, op, made = use.op.site.place, use.op, value.op
        if watched_at is not None:
            if path[0].op.time <= watched_at:
                return diagnose("unwatched", place, "late", op=op)
        elif not value.is_variable:
            if made and not self._tape.was_open_at(made.time) and made.adds_to_a_variable:
                return diagnose("replaced_variable", made.site.place, op=made)
            if not self._descends_from_watched(value):
                return diagnose("unwatched", place, op=op)
        elif not source.is_trainable:
            return diagnose("unwatched", place, "not_trainable", op=op)
        elif not self._tape.watches_variables:
            return diagnose("unwatched", place, "no_variables", op=op)
        return diagnose(CANNOT_TELL, self._here)

    def _descends_from_watched(self, value: Value) -> bool:
        tape, ancestry = self._tape, Ancestry([value], self._tape)
        return any(
            deciding_cut(ancestry.path_from(root)) is None
            for root in ancestry
            if root in tape.watched or (root.is_variable and tape.watches_variables)
        )

    def _without_path(self, value: Value) -> Diagnosis:
        export = self.detours.carrying(value, {self._record.call, *self._ancestry.ops})
        if export is not None:
            return detour_at(export)
        if self._tape.branched_in_function:
            return diagnose(CANNOT_TELL, self._here, "branch")
        known = self._derived(value) or self._only_compared(value) or self._dropped(value)
        if known is not None:
            return known
        floats = [v for v in self._ancestry if v.carries_gradient and not v.is_variable]
        if any(v.op is None and value.serial < v.serial < self._began for v in floats):
            return diagnose(CANNOT_TELL, self._here, "older_tensor")
        kept = next((e for e in self.detours.of(value) if is_kept(e.site.stack)), None)
        note = kept and (
            f"Its value also left TensorFlow at line {kept.site.stack[-1].line}; "
            "no path from there back to the loss was found."
        )
        made = value.origin if value.is_variable else None
        loss = next((target.origin for target in self._record.targets if target.origin), None)
        return diagnose("unused", made or loss or self._here, note=note)

    def _derived(self, value: Value) -> Optional[Diagnosis]:
        """The source is a slice or a function of what the loss was really computed from."""
        made = value.op
        if made is None or value.is_variable:
            return None
        shared = [v for v in Ancestry([value], self._tape) if v in self._ancestry]
        shared = [v for v in shared if v.carries_gradient and self._ancestry.path_from(v)]
        use = first_real_edge(self._ancestry.path_from(shared[0])) if shared else None
        if use is None:
            return None
        if use.op.time < made.time:
            return diagnose("derived_source", made.site.place, "late", op=made)
        note = f"It was made at {at(made.site.place, use.op.site.place)}."
        return diagnose("derived_source", use.op.site.place, op=use.op, note=note)

    def _only_compared(self, value: Value) -> Optional[Diagnosis]:
        """Keras's `elu` compares `alpha` with 1, and uses it only if they differ."""
        ops = [op for op in self._tape.ops if "keras_elu" in op.site.through]
        uses = [op for op in ops if any(each.held is value for each in op.inputs)]
        if {op.name for op in uses if not op.only_passes_on} == {"Equal"}:
            return diagnose("no_derivative", uses[0].place, "keras_elu")
        return None

    def _dropped(self, value: Value) -> Optional[Diagnosis]:
        """The variable was used under the tape, by a line whose result nothing reads."""
        reached: Set[Optional[Op]] = set()
        last = None
        for op in self._tape.ops:
            if any(v is value or v.op in reached for v in op.inputs):
                reached.add(op)
                last = op
        if last is None or any(export.value.op in reached for export in self.detours.exports):
            return None
        opened_at = len(self._tape.site.stack) - 1
        for entry in reversed(last.site.stack[max(opened_at, 0) :]):
            if last.site.stack != self._tape.site.stack and is_thrown_away(entry):
                return diagnose("unused", entry.place, "dropped")
        return None


def detour_at(export: Export) -> Diagnosis:
    site = export.site
    return diagnose("detour", site.place, *site.through, site.api, op=export.value.op)
