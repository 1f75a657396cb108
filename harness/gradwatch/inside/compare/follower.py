"""The new side: compare each result with the old side's, and then go on from the old side's.

From the same gradients an update differs only if the optimizer does: Adam has no noise to magnify.
"""

from typing import Any, Callable, Dict, List, Optional, Sequence, Set

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.cursor import Cursor
from gradwatch.inside.compare.findings import Findings, amount, place_of
from gradwatch.inside.compare.gradients import SIDES, RequestComparison
from gradwatch.inside.compare.names import name_of_part
from gradwatch.inside.compare.observer import Answered, Observer
from gradwatch.inside.compare.program import Program
from gradwatch.inside.compare.snapshot import ASKED, Event, Gradient, Snapshot
from gradwatch.inside.compare.variables import Variable, counterpart
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.places import user_place
from gradwatch.inside.intercept.tensors import dense_part, viewed
from gradwatch.inside.trace.records import Op
from gradwatch.shared.numeric.agreement import gap_between, relative_tolerance
from gradwatch.shared.numeric.tolerances import precision_of
from gradwatch.shared.protocol.messages import Comparing, Difference, ScriptReport

# A layer's moving statistics feed no training step. Releases differ in Bessel's correction.
_SMALL_FOR_STATISTICS = 0.25, 2e-3


class Follower(Observer):
    def __init__(
        self, steps: int, on_news: Callable[[], None], stop: Callable[[], None], how: Comparing
    ) -> None:
        self._how, self._names = how, how.names or SIDES
        self._snapshot = Snapshot(how.folder).read_log()
        self._cursor, self._findings = Cursor(self._snapshot), Findings()
        self._program = Program()
        # By each variable's number: the file of the value that it was last given.
        self._given: Dict[int, str] = {}
        # Of this round: the variables with a gradient that is not zero, and with any at all.
        self._trained: List[Variable] = []
        self._reached: Set[int] = set()
        self._with_repeats: Set[int] = set()
        self._cuts: Dict[int, Optional[Op]] = {}
        self._pending_updates: List[Difference] = []
        self._has_asked = False
        self._obstacle: Optional[str] = None
        super().__init__(steps, stop)

    def op_ran(self, name: str, inputs: Sequence[Any], attrs: Any, outputs: Sequence[Any]) -> None:
        super().op_ran(name, inputs, attrs, outputs)
        if self.open_tapes and not self.is_muted:
            self._program.add(name, inputs, attrs, outputs)

    def custom_gradient_given(
        self, name: str, inputs: Sequence[Any], outputs: Sequence[Any], backward: Callable[..., Any]
    ) -> Callable[..., Any]:
        # Run eagerly, tf.identity is a copy and no op.
        if name == "_copy" and self.open_tapes and not self.is_muted:
            self._program.add("Identity", inputs, ("T", inputs[0].dtype.as_datatype_enum), outputs)
        return super().custom_gradient_given(name, inputs, outputs, backward)

    def _begin_round(self) -> None:
        super()._begin_round()
        if self._snapshot.is_cut_short and not self._cursor.has_steps_left:
            self.end()

    def _on_variable(self, variable: Variable) -> None:
        variable.number = number = counterpart(
            variable.identity, self._snapshot.variables, {*self._given}, self._how.is_same_script
        )
        if number is not None:
            old = self._snapshot.load(self._cursor.values[number])
            self._findings.remark_on_start(variable.identity, old, variable.read(), self._names)
            self._adopt(variable, self._cursor.values[number])

    def _on_share(self, key: str, tensors: List[Any]) -> List[Any]:
        files = self._snapshot.shared.get(key, [])
        data = [self._snapshot.load(file).tobytes() for file in files]
        try:
            given = [tf.io.parse_tensor(each, own.dtype) for each, own in zip(data, tensors)]
        except tf.errors.InvalidArgumentError:
            return tensors
        if len(files) != len(tensors):
            return tensors
        if not all(np.array_equal(viewed(a), viewed(b)) for a, b in zip(given, tensors)):
            what = "the input pipeline" if key.startswith("batch") else key.split()[0]
            text = f"{{}} gave other random results on {self._names[1]}, so those of "
            self._findings.remark(None, None, f"{text}{self._names[0]} were used for both", what)
        return given

    def _on_gradients(self, answered: Answered) -> List[Any]:
        self._has_asked = True
        variables, gradients = answered.variables, list(answered.gradients)
        numbers = [v.number for v in variables if v is not None and v.number is not None]
        event = self._cursor.request_for(numbers, bool(variables) and not any(variables))
        olds = [self._old_gradient(event, at, variable) for at, variable in enumerate(variables)]
        sources = [self.value_of(source) for source in answered.request.sources]
        for variable, gradient, source in zip(variables, gradients, sources):
            if variable is not None and gradient is not None:
                self._reached.add(id(variable))
                self._with_repeats.update([id(variable)] * _has_repeated_rows(gradient))
                self._trained += [variable] * _is_not_zero(dense_part(gradient))
            elif variable is not None and source is not None:
                self._cuts[id(variable)] = answered.graph.cut_above(source)
        if event is None:
            return gradients
        comparison = RequestComparison(
            answered, event, self.step, self._snapshot, self._program, self._findings, self._how
        )
        pairs = [
            (position, old, source)
            for position, (old, gradient, source) in enumerate(zip(olds, gradients, sources))
            if old and old.values and isinstance(dense_part(gradient), tf_private.EagerTensor)
        ]
        comparison.compare_gradients(pairs, comparison.compare_loss())
        self._obstacle = self._obstacle or comparison.obstacle
        for position, old, _ in pairs:
            # A gradient that is differentiated again cannot shed a NaN.
            is_stuck = tf_private.is_being_differentiated() and not _is_finite(gradients[position])
            adopted = None if is_stuck else comparison.adopted(position, old)
            gradients[position] = gradients[position] if adopted is None else adopted
        return gradients

    def _old_gradient(
        self, event: Optional[Event], position: int, variable: Optional[Variable]
    ) -> Optional[Gradient]:
        if variable is not None:
            return None if variable.number is None else self._cursor.gradient_of(variable.number)
        old = event.gradients[position : position + 1] if event else []
        return old[0] if old and old[0].variable is None else None

    def _on_update(self, optimizer: Any, variables: List[Variable]) -> None:
        where = place_of(None, self._parts.made_at(optimizer) or user_place())
        for variable in variables:
            file = None if variable.number is None else self._cursor.update_of(variable.number)
            if file is not None:
                self._compare_value(variable, file, {**where, "api": name_of_part(optimizer)})

    def _on_round(self) -> None:
        passed = self._cursor.next_round()
        untrained = self._compare_training(passed)
        for variable in self.variables:
            file = self._cursor.values.get(-1 if variable.number is None else variable.number)
            if file is None or not (
                variable.is_changed or file != self._given[variable.number or 0]
            ):
                continue
            if (self._has_asked or self._applied) and variable.number not in untrained:
                site = variable.written_at if variable.is_changed else None
                place = site and (site.declared or site.place)
                self._compare_value(variable, file, place_of(None, place or variable.origin.place))
            self._adopt(variable, file)
        # Clipping by a global norm spreads one variable's absence to all the others' updates.
        for update in self._pending_updates:
            if untrained and self._findings.cause is not None:
                self._findings.count(self._findings.cause)
            else:
                self._findings.add(update)
        self._pending_updates, self._trained, self._reached, self._cuts = [], [], set(), {}
        self._findings.cause, self._program = None, Program()

    def _compare_training(self, passed: List[Event]) -> Set[Optional[int]]:
        """Reports the variables with a gradient on one side only, and returns their numbers."""
        if self.error is not None:
            return {variable.number for variable in self.variables if not self._reached}
        asked = [event for event in passed if event.kind == ASKED]
        olds = {g.variable: g.values for event in asked for g in event.gradients if g.values}
        own = {variable.number: variable for variable in self.variables}
        untrained: Set[Optional[int]] = set()
        for number, file in olds.items():
            variable = own.get(number)
            is_missed = number is not None and id(variable) not in self._reached
            if is_missed and np.any(self._snapshot.load(file)):
                untrained.add(number)
                self._report_untrained(variable, number, "new", "gets no gradient", asked[0].step)
        for variable in self._trained:
            if variable.number is None or variable.number not in olds:
                untrained.add(variable.number)
                self._report_untrained(variable, None, "old", "gets no gradient", self.step)
        return untrained

    def _report_untrained(
        self, variable: Optional[Variable], number: Optional[int], side: str, how: str, step: int
    ) -> None:
        identity = variable.identity if variable else self._snapshot.variables[number or 0]
        where = {"file": identity.file, "line": identity.line, "source": identity.source}
        cut = self._cuts.get(id(variable))
        idle, busy = self._names if side == "old" else self._names[::-1]
        told = f"it is trained on {busy}, and on {idle} it {how}"
        difference = Difference(
            "trained", step, [identity.name], explanation=told, **(place_of(cut) if cut else where)
        )
        causes = [f"no_derivative {cut.name}"] if cut else variable.causes if variable else []
        self._findings.cause = self._findings.add(
            difference._replace(faulty=side, causes=tuple(causes))
        )

    def _compare_value(self, variable: Variable, file: str, where: Dict[str, Any]) -> None:
        assert variable.number is not None
        precision, load = precision_of(variable.dtype.name), self._snapshot.load
        start, old, new = load(self._given[variable.number]), load(file), variable.read()
        gap = gap_between(old, new, start, precision.epsilon)
        if not gap.is_within(relative_tolerance(precision, self._how.rtol)):
            is_still = [np.array_equal(start, value) for value in (old, new)]
            share, of_value = _SMALL_FOR_STATISTICS
            is_statistic = not variable.had_gradient and variable.origin.is_of_a_layer
            site, name = variable.written_at, variable.identity.name
            if any(is_still) and variable.had_gradient:
                side = SIDES[is_still.index(True)]
                self._report_untrained(variable, None, side, "is not updated", self.step)
            elif (
                is_statistic
                and site
                and site.declared
                and gap.is_within(share, of_value * float(np.abs(old).max()))
            ):
                text = "{}, which no gradient trains, moves slightly differently"
                self._findings.remark(where["file"], where["line"], text, name)
            elif not variable.had_gradient and self._findings.cause is not None:
                self._findings.count(self._findings.cause)
            else:
                given = "state and gradients" if variable.had_gradient else "state"
                told = f"from the same {given}, the update differs {amount(gap)}"
                update = Difference("update", self.step, [name], explanation=told, **where)
                causes = ("update repeated_ids",) * (id(variable) in self._with_repeats)
                self._pending_updates.append(update._replace(causes=causes))
        del start, old, new
        self._adopt(variable, file)

    def _adopt(self, variable: Variable, file: str) -> None:
        assert variable.number is not None
        if variable.is_changed or self._given.get(variable.number) != file:
            variable.assign(self._snapshot.load(file))
        self._given[variable.number], variable.is_changed = file, False

    def _conclude(self, report: ScriptReport) -> ScriptReport:
        assert report.compared is not None
        if not self.is_cut_short and self.error is None and self._cursor.has_steps_left:
            self._report_early_end()
        if self.error is None:
            self._findings.remark_on_draws(
                self._snapshot.drawn_alike, self.chance.alike, self._names
            )
        compared = report.compared._replace(
            differences=self._findings.differences,
            matched=len(self._given),
            obstacle=self._obstacle,
        )
        return report._replace(compared=compared, remarks=self._findings.remarks)

    def _report_early_end(self) -> None:
        asked = [event for event in self._cursor.remaining() if event.kind == ASKED]
        if asked[0].step <= self._limit:
            own = {variable.number: variable for variable in self.variables}
            for number in (g.variable for g in asked[0].gradients if g.variable is not None):
                how = "is not, since the script has ended"
                self._report_untrained(own.get(number), number, "new", how, asked[0].step)


def _is_not_zero(values: Any) -> bool:
    return isinstance(values, tf_private.EagerTensor) and bool(np.any(viewed(values) != 0))


def _has_repeated_rows(gradient: Any) -> bool:
    rows = viewed(gradient.indices) if isinstance(gradient, tf.IndexedSlices) else ()
    return len(np.unique(rows)) < len(rows)


def _is_finite(gradient: Any) -> bool:
    return bool(np.isfinite(viewed(dense_part(gradient)).astype(complex)).all())


observe_script = Follower
