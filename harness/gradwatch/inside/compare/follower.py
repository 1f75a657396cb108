"""The new side: compare each result with the old side's, and then go on from the old side's.

From the same gradients an update differs only if the optimizer does: Adam has no noise to magnify.
"""

from typing import Any, Callable, Dict, List, Optional, Sequence, Set

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.cursor import Cursor
from gradwatch.inside.compare.findings import Findings, amount, place_of
from gradwatch.inside.compare.gradients import KEEP_BATCHES, SIDES, RequestComparison, is_finite
from gradwatch.inside.compare.names import name_of_part
from gradwatch.inside.compare.observer import Answered, Observer, SharedTensors
from gradwatch.inside.compare.program import Program
from gradwatch.inside.compare.variables import Variable, counterpart
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.places import user_place
from gradwatch.inside.intercept.tensors import dense_part, viewed
from gradwatch.inside.trace.records import Op
from gradwatch.shared.numeric.agreement import computable, relative_tolerance
from gradwatch.shared.numeric.tolerances import precision_of
from gradwatch.shared.protocol.messages import Comparing, Difference, ScriptReport
from gradwatch.shared.summaries import summaries_agree, summarise
from gradwatch.shared.training_log import ASKED, KERAS_LAYER, LogEvent, LoggedGradient, TrainingLog

# A layer's moving statistics feed no training step. Releases differ in Bessel's correction.
_SMALL_FOR_STATISTICS = 0.25, 2e-3


class Follower(Observer):
    def __init__(
        self, steps: int, on_news: Callable[[], None], stop: Callable[[], None], how: Comparing
    ) -> None:
        self._how, self._names = how, how.names or SIDES
        self._log = TrainingLog.read(how.folder)
        self._cursor, self._findings = Cursor(self._log), Findings()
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
        self._trained_before = self._log.trained()
        # The variables that are neither trained nor random, and have another value than before.
        self._other_constants: Dict[Variable, str] = {}
        self._other_inputs: Set[str] = set()
        super().__init__(steps, stop)
        self._counts_tapes_of_layers = self._log.format == 1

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
        if self._log.is_cut_short and not self._cursor.has_steps_left:
            self.end()

    def _on_variable(self, variable: Variable) -> None:
        own, is_same_script = (
            self._log.identity_as_stored(variable.identity),
            self._how.is_same_script,
        )
        variable.number = counterpart(own, self._log.variables, {*self._given}, is_same_script)
        if variable.number is not None:
            self._compare_start(variable, self._cursor.values[variable.number], is_first_use=True)

    def _compare_start(self, variable: Variable, file: str, is_first_use: bool = False) -> None:
        """Take the old side's starting value, unless the variable is a constant of the script."""
        assert variable.number is not None
        log, identity, new = self._log, variable.identity, variable.read()
        precision = precision_of(variable.dtype.name)
        if identity.is_integer:
            is_equal = log.gap_to(file, new.astype(float)).is_within(1e-12)
        else:
            rtol = relative_tolerance(precision, self._how.rtol)
            is_equal = log.gap_to(file, new).is_within(rtol, precision.epsilon)
        # Format 1 does not say which values were drawn.
        is_drawn = variable.is_drawn and (file in log.drawn or log.format == 1)
        is_statistic = variable.written_at is not None and variable.written_at.declared is not None
        self._other_constants.pop(variable, None)
        if is_equal:
            pass
        elif not (is_drawn or is_statistic or variable.number in self._trained_before):
            self._other_constants[variable] = file
        elif file in log.summarised:
            self._findings.uncontrolled = (
                f"{identity.name} starts from other random values, and the snapshot holds only a "
                f"summary of them. {KEEP_BATCHES}"
            )
        elif is_first_use:
            is_random = variable.is_drawn or file in log.drawn
            self._findings.remark_on_start(identity, log.load(file), new, self._names, is_random)
        self._adopt(variable, file)

    def _report_constants(self) -> None:
        """The state of Keras's own layers counts only if it changes the loss."""
        self._findings.other_weights = []
        for variable, file in self._other_constants.items():
            identity, old, new = variable.identity, self._log.load(file), variable.read()
            if identity.owner == KERAS_LAYER:
                self._findings.other_weights.append(identity.name)
                continue
            told = "it is neither trained nor drawn at random, and it has another value"
            if old.size == new.size == 1 and not variable.is_changed:
                values = (f"{x.item():.7g} on {n}" for x, n in zip((old, new), self._names))
                told += f": {' and '.join(values)}"
            where = place_of(None, variable.origin.place)
            self._findings.cause = self._findings.add(
                Difference(
                    "constant", max(self.step, 1), [identity.name], explanation=told, **where
                )
            )

    def _on_share(self, shared: SharedTensors) -> List[Any]:
        """Return the old side's tensors in place of these, if random numbers explain the change."""
        key, own, how, findings = shared.key, shared.tensors, self._how, self._findings
        files = self._log.shared.get(key, [])
        given = list(map(_parsed, map(self._log.load, files), own))
        old = self._log.shared_summaries.get(key) or [summarise(viewed(x)) for x in given]
        if not old or summaries_agree(old, [summarise(viewed(tensor)) for tensor in own]):
            return own
        if shared.is_input:
            self._other_inputs.add(key)
            return own
        is_unedited = how.is_same_script and how.has_same_arguments
        if shared.layer:
            # One release of Keras turns the same random numbers into the same results.
            is_other_keras = shared.keras != self._log.augmented_by
            is_random = is_other_keras and f"{key} input" not in self._other_inputs
        else:
            sides = [self.pipelines.has_drawn()]
            if self._log.format > 1:
                sides.append(self._log.has_random_pipeline)
            is_random = any(sides) if is_unedited else all(sides)
        what, (first, second) = shared.layer or "the input pipeline", self._names
        if not is_random or len(old) != len(own):
            if not shared.layer:
                findings.other_batch_at = findings.other_batch_at or shared.place
            return own
        if not given:
            findings.uncontrolled = (
                f"{what} draws random numbers and gives other results on {second}, and the "
                f"snapshot holds no batches to use in their place. {KEEP_BATCHES}"
            )
            return own
        if not is_unedited:
            findings.unchecked["edited"] = (
                f"{what} gives other results on {second}. It draws random numbers, but the script "
                "or its arguments have changed too, and either may be the cause. If the change is "
                "intended, save the snapshot again."
            )
        text = f"{{}} gave other random results on {second}, so those of {first} were used for both"
        findings.remark(None, None, text, what)
        return given

    def _on_gradients(self, answered: Answered) -> List[Any]:
        self._has_asked = True
        self._report_constants()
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
            answered, event, self.step, self._log, self._program, self._findings, self._how
        )
        pairs = [
            (position, old, source)
            for position, (old, gradient, source) in enumerate(zip(olds, gradients, sources))
            if old and old.values and isinstance(dense_part(gradient), tf_private.EagerTensor)
        ]
        comparison.compare_gradients(pairs, comparison.compare_loss())
        if comparison.obstacle:
            self._findings.unchecked.setdefault("loss", comparison.obstacle)
        for position, old, _ in pairs:
            # A gradient that is differentiated again cannot shed a NaN.
            is_stuck = tf_private.is_being_differentiated() and not is_finite(
                viewed(dense_part(gradients[position]))
            )
            adopted = None if is_stuck else comparison.adopted(position, old)
            gradients[position] = gradients[position] if adopted is None else adopted
        return gradients

    def _old_gradient(
        self, event: Optional[LogEvent], position: int, variable: Optional[Variable]
    ) -> Optional[LoggedGradient]:
        if variable is not None:
            return None if variable.number is None else self._cursor.gradient_of(variable.number)
        old = event.gradients[position : position + 1] if event else []
        return old[0] if old and old[0].variable is None else None

    def _on_update(self, optimizer: Any, variables: List[Variable]) -> None:
        self._report_constants()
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
            if not (self._has_asked or self._has_applied):
                self._compare_start(variable, file)
                continue
            is_reported = (
                variable in self._other_constants and variable.identity.owner != KERAS_LAYER
            )
            if not (variable.number in untrained or variable.identity.is_integer or is_reported):
                site = variable.written_at if variable.is_changed else None
                place = site and (site.declared or site.place)
                self._compare_value(variable, file, place_of(None, place or variable.origin.place))
            self._adopt(variable, file)
        # Clipping by a global norm spreads one variable's absence to all the others' updates.
        for update in self._pending_updates:
            if (untrained or self._other_constants) and self._findings.cause is not None:
                self._findings.count(self._findings.cause)
            else:
                self._findings.add(update)
        self._pending_updates, self._trained, self._reached, self._cuts = [], [], set(), {}
        self._findings.cause, self._program = None, Program()

    def _compare_training(self, passed: List[LogEvent]) -> Set[Optional[int]]:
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
            if is_missed and not self._log.is_zero(file):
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
        identity = variable.identity if variable else self._log.variables[number or 0]
        source = identity.source if variable or not self._log.salt else ""
        where = {"file": identity.file, "line": identity.line, "source": source}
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
        precision, load = precision_of(variable.dtype.name), self._log.load
        start, old, new = load(self._given[variable.number]), load(file), variable.read()
        gap = self._log.gap_to(file, new, self._given[variable.number], precision.epsilon)
        if gap.is_finite_alike and np.isnan(computable(new)).any():
            self._findings.note_not_finite(variable.identity.name, self.step)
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
                and file not in self._log.summarised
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
        if variable.identity.owner == KERAS_LAYER:
            self._other_constants.pop(variable, None)
        self._adopt(variable, file)

    def _adopt(self, variable: Variable, file: str) -> None:
        assert variable.number is not None
        is_kept = variable in self._other_constants or variable.identity.is_integer
        is_stale = variable.is_changed or self._given.get(variable.number) != file
        if is_stale and not is_kept and file not in self._log.summarised:
            variable.assign(self._log.load(file))
        self._given[variable.number], variable.is_changed = file, False

    def _conclude(self, report: ScriptReport) -> ScriptReport:
        assert report.compared is not None
        if not self.is_cut_short and self.error is None and self._cursor.has_steps_left:
            self._report_early_end()
        if self.error is None:
            self._report_constants()
            self._findings.remark_on_draws(self._log.drawn_alike, self.chance.alike, self._names)
        unchecked = [*self._findings.unchecked.values()]
        # A missing update adds nothing to a difference in what comes before it.
        if not self._findings.differences:
            unchecked += report.compared.unchecked
        compared = report.compared._replace(
            differences=self._findings.differences,
            matched=len(self._given),
            unchecked=tuple(unchecked),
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


def _parsed(data: Any, own: Any) -> Any:
    """Return a stored tensor in the dtype and rank that this release of Keras gives a batch."""
    stored_dtype = tf.make_tensor_proto(0).FromString(data.tobytes()).dtype
    tensor = tf.io.parse_tensor(data.tobytes(), stored_dtype)
    if tensor.dtype != own.dtype and tf.string not in (tensor.dtype, own.dtype):
        tensor = tf.cast(tensor, own.dtype)
    is_other_rank = len(tensor.shape) != len(own.shape)
    if is_other_rank and tensor.shape.num_elements() == own.shape.num_elements():
        tensor = tf.reshape(tensor, own.shape)
    return tensor


observe_script = Follower
