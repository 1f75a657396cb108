"""Compare one request's loss and gradients with the old side's."""

import functools
import math
import re
from typing import Any, List, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare import referee
from gradwatch.inside.compare.findings import Findings, amount, place_of
from gradwatch.inside.compare.marks import Marks
from gradwatch.inside.compare.observer import Answered
from gradwatch.inside.compare.program import Program
from gradwatch.inside.compare.variables import as_tensor
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.places import name_of
from gradwatch.inside.intercept.tensors import dense_part, viewed
from gradwatch.inside.trace.records import Value
from gradwatch.shared.numeric.agreement import Gap, computable, gap_between, relative_tolerance
from gradwatch.shared.numeric.tolerances import Array, precision_of
from gradwatch.shared.protocol.messages import Comparing, Difference
from gradwatch.shared.training_log import LogEvent, LoggedGradient, TrainingLog

SIDES = ("old", "new")
KEEP_BATCHES = "Save the snapshot again with --keep-batches, if it may hold your data."
# What is left of terms that cancel, in roundings of their sum of sizes.
_CANCELLATION = 8


class RequestComparison:
    def __init__(
        self,
        own: Answered,
        old: LogEvent,
        step: int,
        log: TrainingLog,
        program: Program,
        findings: Findings,
        how: Comparing,
    ) -> None:
        self._own, self._old, self._step = own, old, step
        self._log, self._program, self._findings = log, program, findings
        self._names, self._is_same_script = how.names or SIDES, how.is_same_script
        self._precision = precision_of(*own.graph.dtypes, *old.dtypes)
        self._rtol = relative_tolerance(self._precision, how.rtol)
        self._noise = _CANCELLATION * self._precision.epsilon
        tables = map(log.load, old.fingerprints)
        self._theirs, self._given = (Marks(table, self._rtol / 3) for table in tables)
        self._spread: Optional[float] = None
        #: Why the loss could not be compared.
        self.obstacle: Optional[str] = None

    def compare_loss(self, strictness: float = 1.0) -> bool:
        """Whether it is the same."""
        self._remark_on_draws()
        log, files = self._log, self._old.targets
        old = [log.load(file) for file in files]
        new = [viewed(target) for target in self._own.request.targets]
        noise = self._noise * self._own.graph.size_behind_targets()
        gaps = list(map(log.gap_to, files, new))
        if len(old) != len(new):
            if any(file in log.summarised for file in files):
                self.obstacle = f"the sides differentiate other numbers of tensors. {KEEP_BATCHES}"
                return False
            totals = (sum(computable(x).sum() for x in side) for side in (old, new))
            gaps = [gap_between(*map(np.asarray, totals))]
        wide = [gap for gap in gaps if not gap.is_within(self._rtol * strictness, noise)]
        if not wide:
            if not all(map(is_finite, new)):
                self._findings.note_not_finite("the loss", self._step)
            return True
        if self._findings.cause is not None:
            self._findings.count(self._findings.cause)
            return False
        root = self._own.graph.forward_root(self._theirs)
        where = place_of(root, self._own.site.place)
        where["api"] = self._own.graph.layer_at(root) or where["api"]
        draws = self._draws_at(where["source"])
        # All of a recurrent layer's masks of one size are alike, however many it draws.
        if _are_other_draws(*(sorted({*d}) if _is_recurrent(where["api"]) else d for d in draws)):
            self.obstacle = f"the sides draw other random numbers for `{where['source']}`."
            return False
        told = f"the loss differs {amount(wide[0])}"
        if old and new and old[0].size == new[0].size == 1:
            told = "the loss is " + " and ".join(
                f"{computable(x[0]).item():.7g} on {n}" for x, n in zip((old, new), self._names)
            )
        if self._findings.other_batch_at is not None:
            where = place_of(None, self._findings.other_batch_at)
            told += "; the input pipeline gives another batch, and random numbers do not explain it"
        elif root:
            told += f"; the values first part at {where['api'] or where['op']}"
        if self._findings.other_weights:
            told += "; these weights are not trained, and have other values"
        names = list(self._findings.other_weights)
        difference = Difference("loss", self._step, names, explanation=told, **where)
        self._findings.cause = self._findings.add(self._with_causes(difference))
        return False

    def compare_gradients(
        self, pairs: Sequence[Tuple[int, LoggedGradient, Optional[Value]]], is_same_loss: bool
    ) -> None:
        """Each pair has a source's position, the old side's gradient, and the source's value."""
        gaps = [self._gap(position, old) for position, old, _ in pairs]
        beside_others = self._noise * max((gap.size for gap in gaps), default=0)
        for (position, old, source), gap in zip(pairs, gaps):
            variable, values = (
                self._own.variables[position],
                dense_part(self._own.gradients[position]),
            )
            # Under loss scaling, float16 gradients overflow by design, and the update is skipped.
            may_overflow = "float16" in self._old.dtypes
            if variable and gap.is_finite_alike and not (may_overflow or is_finite(viewed(values))):
                what = f"the gradient of {variable.identity.name}"
                self._findings.note_not_finite(what, self._step)
            if gap.is_within(self._rtol, beside_others) or self.obstacle:
                continue
            entries = viewed(self._own.gradients[position]).size
            terms = self._own.graph.size_behind_gradient(source, entries) if source else 0
            if gap.is_within(self._rtol, self._noise * terms) or self._has_overflowed(gaps):
                continue
            if is_same_loss and gap.is_within(self._rtol, spread=self._spread_from_kinks()):
                continue
            # The forward pass may be why, though the loss hardly shows it.
            if is_same_loss and self._own.graph.strange_layer_output(self._theirs):
                is_same_loss = self.compare_loss(strictness=0)
            if is_same_loss:
                self._report(position, old, source, gap)
            elif self._findings.cause is not None:
                self._findings.count(self._findings.cause)

    def adopted(self, position: int, old: LoggedGradient) -> Any:
        """The old side's gradient in the form of this side's, or None if it has no such form."""
        own = self._own.gradients[position]
        if old.values in self._log.summarised:
            return None
        if not isinstance(own, tf.IndexedSlices):
            theirs = self._dense(old, viewed(own).shape)
            is_alike = theirs.size == viewed(own).size
            return as_tensor(theirs.reshape(viewed(own).shape), own.dtype) if is_alike else None
        indices, values = viewed(own.indices), self._log.load(old.values or "")
        if old.indices is None or not np.array_equal(indices, self._log.load(old.indices)):
            whole = self._dense(old, tuple(viewed(own.dense_shape)))
            # Each row keeps its own values, and those with one index share the correction.
            counts = np.bincount(indices)[indices].reshape(-1, *[1] * (whole.ndim - 1))
            values = np.nan_to_num(viewed(own.values))
            summed = np.zeros_like(whole)
            np.add.at(summed, indices, values)
            values = values + (whole - summed)[indices] / counts
        return tf.IndexedSlices(as_tensor(values, own.dtype), own.indices, own.dense_shape)

    def _gap(self, position: int, old: LoggedGradient) -> Gap:
        if old.values in self._log.summarised:
            return self._log.gap_to(old.values or "", viewed(self._own.gradients[position]))
        return gap_between(*self._both(position, old))

    def _draws_at(self, line: str) -> Tuple[List[int], List[int]]:
        return self._old.draws.get(self._log.as_stored(line), []), self._own.draws.get(line, [])

    def _both(self, position: int, old: LoggedGradient) -> Tuple[Array, Array]:
        new = viewed(self._own.gradients[position])
        return self._dense(old, new.shape), new

    def _dense(self, old: LoggedGradient, shape: Tuple[int, ...]) -> Array:
        values = self._log.load(old.values or "")
        if old.indices is None:
            return values
        dense = np.zeros(shape, values.dtype)
        np.add.at(dense, self._log.load(old.indices), values)
        return dense

    def _has_overflowed(self, gaps: Sequence[Gap]) -> bool:
        """In float16 both sides do while the loss scale falls, though not in the same entries."""
        if "float16" not in self._old.dtypes or all(gap.is_finite_alike for gap in gaps):
            return False
        old = (self._log.load(g.values) for g in self._old.gradients if g.values)
        new = (viewed(part) for part in map(dense_part, self._own.gradients) if part is not None)
        return all(any(not np.isfinite(x).all() for x in side) for side in (old, new))

    def _spread_from_kinks(self) -> float:
        """How far a gradient moves if rounding tips a ReLU or a maximum the other way."""
        if self._spread is None:
            graph = self._own.graph
            doubtful = {
                value.serial: graph.backward.gradients[value].entries
                for value in graph.backward.gradients
                if value.op and value.op.name in referee.KINKED_OPS and value.op.inputs
                for mark in filter(None, [graph.mark_of(value.op.inputs[0])])
                if not self._theirs.has_exactly(mark)
            }
            epsilon = self._precision.epsilon
            near = referee.entries_at_kinks(self._program, list(doubtful), epsilon)
            share = sum(count / doubtful[serial] for serial, count in near.items())
            # One entry may carry several times the mean gradient. Many cannot.
            self._spread = min(8 * math.sqrt(share), 0.05 + math.sqrt(share))
        return self._spread

    def _report(
        self, position: int, old: LoggedGradient, source: Optional[Value], gap: Gap
    ) -> None:
        own, variable = self._own, self._own.variables[position]
        held = own.request.sources[position]
        root = own.graph.backward_root(source, self._theirs, self._given) if source else None
        has_parted = own.graph.strange_layer_output(self._theirs) is not None
        root = own.graph.forward_root(self._theirs) if has_parted else root
        where = place_of(root, own.site.place)
        told = f"the gradient differs {amount(gap)}"
        step = "the values" if has_parted else "the backward step"
        told += f", from {step} of {_label(where)}" if root else ""
        right = None
        is_new = not (has_parted or self._findings.knows("gradient", root))
        is_whole = old.values not in self._log.summarised
        if source and is_new and is_whole and not own.request.is_jacobian:
            point = np.asarray(variable.read() if variable else viewed(held))
            judge = functools.partial(referee.right_one, self._program, own.request.targets)
            with tf_private.not_differentiated():
                right = judge(source.serial, point, self._both(position, old), self._precision)
            told += "" if right is None else f"; finite differences agree with {self._names[right]}"
        names = [variable.identity.name if variable else name_of(held, position)]
        faulty = None if right is None else SIDES[1 - right]
        difference = Difference("gradient", self._step, names, explanation=told, **where)
        key = self._findings.add(difference._replace(faulty=faulty))
        if not is_whole:
            # The script goes on with its own gradient, so what it computes from it differs too.
            self._findings.cause = key

    def _with_causes(self, difference: Difference) -> Difference:
        sides = self._draws_at(difference.source)
        for side in (0, 1):
            # Only of one script: in an edited one, a line with a draw may just read otherwise.
            if sides[1 - side] and not sides[side] and self._is_same_script:
                told = f"; on {self._names[side]} this line draws no random numbers"
                return difference._replace(
                    explanation=difference.explanation + told, causes=("loss no_draws",)
                )
        is_unmasked = _is_recurrent(difference.api) and self._own.has_dropped_a_mask
        return difference._replace(causes=("loss unmasked",)) if is_unmasked else difference

    def _remark_on_draws(self) -> None:
        lines = self._own.draws
        for value in self._own.graph.values:
            place = value.op.place if value.op else None
            sizes = self._draws_at(place.source) if place and place.source in lines else ([], [])
            if place and all(sizes) and sizes[0] != sizes[1]:
                told = " and ".join(f"{sum(s)} on {n}" for s, n in zip(sizes, self._names))
                text = f"random numbers are used differently: in a step, this draws {told}"
                self._findings.remark(place.shown_file, place.line, text)


def is_finite(array: Array) -> bool:
    return bool(np.isfinite(computable(array)).all())


def _is_recurrent(api: Optional[str]) -> bool:
    return bool(re.search(r"LSTM|GRU|RNN|Bidirectional", api or ""))


def _are_other_draws(old: List[int], new: List[int]) -> bool:
    return bool(old and new and old != new)


def _label(where: Any) -> str:
    return f"{where['op']} in {where['api']}" if where["api"] else str(where["op"])
