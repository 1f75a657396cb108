"""Compare each variable with the old side's: its first value, whether it trains, its updates."""

from typing import Any, Dict, List, Optional, Set

import numpy as np

from gradwatch.inside.compare.cursor import LogCursor
from gradwatch.inside.compare.findings import KEEP_BATCHES, SIDES, Findings, amount, place_of
from gradwatch.inside.compare.matching import FollowedVariable, counterpart
from gradwatch.inside.trace.records import Op
from gradwatch.shared.numeric.agreement import Gap, computable, relative_tolerance
from gradwatch.shared.numeric.tolerances import precision_of
from gradwatch.shared.protocol.messages import Difference
from gradwatch.shared.training_log import (
    KERAS_LAYER,
    NO_LAYER,
    LogEvent,
    TrainingLog,
    VariableIdentity,
)

# Releases differ in whether a moving variance has Bessel's correction. So an update of moving
# statistics may differ by this share of the update, plus this share of the value.
_SLACK_OF_UPDATE, _SLACK_OF_VALUE = 0.25, 2e-3


class VariableComparison:
    def __init__(self, log: TrainingLog, cursor: LogCursor, findings: Findings) -> None:
        self._log, self._cursor, self._findings = log, cursor, findings
        self._trained_on_old_side = log.trained()
        #: The file that each matched variable was last compared with, by the variable's number.
        self.files: Dict[int, str] = {}
        # The variables that are neither trained nor random, and differ from the old side's.
        self._other_constants: Dict[FollowedVariable, str] = {}
        self._with_repeated_ids: Set[FollowedVariable] = set()
        #: In this round, the op that cuts each variable off from the loss.
        self.cut_off_by: Dict[FollowedVariable, Optional[Op]] = {}
        # In this round, the variables that have a gradient, and whether it is ever other than zero.
        self._is_trained: Dict[FollowedVariable, bool] = {}
        self._updates: List[Difference] = []

    def matched(self) -> int:
        return len(self.files)

    def match(self, variable: FollowedVariable) -> None:
        """Find a variable's counterpart, and compare their first values."""
        own, how = self._log.identity_as_stored(variable.identity), self._findings.how
        variable.number = counterpart(own, self._log.variables, self.files, how.is_same_script)
        if variable.number is not None:
            self._compare_start(variable, self._cursor.values[variable.number])

    def begin_step(self, step: int) -> None:
        self._findings.step = step
        self.report_constants()

    def note_gradient(self, variable: FollowedVariable, is_zero: bool, repeats_ids: bool) -> None:
        self._is_trained[variable] = self._is_trained.get(variable) or not is_zero
        if repeats_ids:
            self._with_repeated_ids.add(variable)

    def compare_updates(self, variables: List[FollowedVariable], where: Dict[str, Any]) -> None:
        for variable in variables:
            file = self._cursor.update_of(variable.number)
            if file is not None:
                self._compare_update(variable, file, where)

    def end_round(self, variables: List[FollowedVariable], has_raised: bool = False) -> None:
        """Compare whatever changed in the round, and give each variable the old side's value."""
        requests = self._cursor.next_round()
        if has_raised:
            untrained = {variable.number for variable in variables if not self._is_trained}
        else:
            untrained = self._compare_what_trains(variables, requests)
        for variable in variables:
            if variable.number is None:
                continue
            file, identity = self._cursor.values[variable.number], variable.identity
            if not variable.is_changed and file == self.files[variable.number]:
                continue
            is_reported = variable in self._other_constants and identity.owner != KERAS_LAYER
            if not self._findings.step:
                self._compare_start(variable, file)
            elif variable.number in untrained or identity.is_integer or is_reported:
                self._take_old_value(variable, file)
            else:
                site = variable.written_at if variable.is_changed else None
                place = site and (site.declared or site.place)
                self._compare_update(
                    variable, file, place_of(None, place) if place else _made_at(identity)
                )
        # Clipping by the global norm spreads one missing gradient to every other update.
        self.report_updates(are_explained=bool(untrained or self._other_constants))
        self._is_trained, self.cut_off_by, self._findings.cause = {}, {}, None

    def report_updates(self, are_explained: bool = False) -> None:
        for update in self._updates:
            if not (are_explained and self._findings.count_as_consequence()):
                self._findings.add(update)
        self._updates = []

    def report_constants(self) -> None:
        """Report the script's own constants. Those of Keras's layers count if the loss differs."""
        findings = self._findings
        findings.other_weights = []
        for variable, file in self._other_constants.items():
            identity, old, new = variable.identity, self._log.load(file), variable.read()
            if identity.owner == KERAS_LAYER:
                findings.other_weights.append(identity.name)
                continue
            text = "it is neither trained nor drawn at random, and it has another value"
            if old.size == new.size == 1 and not variable.is_changed:
                text += f": {findings.on_each_side(old, new)}"
            findings.add_cause(
                findings.difference("constant", [identity.name], text, _made_at(identity))
            )

    def report_early_end(self, variables: List[FollowedVariable], limit: int) -> None:
        """Report the variables that the old side trained after this side's script had ended."""
        request, own = self._cursor.next_gradients(), {v.number: v for v in variables}
        if request is not None and request.step <= limit:
            for number in (g.variable for g in request.gradients if g.variable is not None):
                fate = "is not, because the script has ended"
                self._report_untrained(own.get(number), number, "new", fate, request.step)

    def _compare_start(self, variable: FollowedVariable, file: str) -> None:
        log, findings, new = self._log, self._findings, variable.read()
        precision = precision_of(variable.dtype)
        if variable.identity.is_integer:
            is_equal = log.gap_to(file, new.astype(float)).is_within(1e-12)
        else:
            rtol = relative_tolerance(precision, findings.how.rtol)
            is_equal = log.gap_to(file, new).is_within(rtol, precision.epsilon)
        # Format 1 does not say which values were random.
        is_random = variable.is_random and (file in log.drawn or log.format == 1)
        is_trained = variable.number in self._trained_on_old_side
        self._other_constants.pop(variable, None)
        if not is_equal:
            if not (is_random or is_trained or _is_moving_statistic(variable)):
                self._other_constants[variable] = file
            elif file in log.summarised:
                findings.uncontrolled = (
                    f"{variable.identity.name} starts from other random values, and the snapshot "
                    f"holds only a summary of them. {KEEP_BATCHES}"
                )
            elif variable.number not in self.files:
                is_sample = variable.is_random or file in log.drawn
                findings.remark_on_start(variable.identity, log.load(file), new, is_sample)
        self._take_old_value(variable, file)

    def _compare_what_trains(
        self, variables: List[FollowedVariable], requests: List[LogEvent]
    ) -> Set[Optional[int]]:
        """Report the variables with a gradient on one side only, and return their numbers."""
        old = {g.variable: g.values for request in requests for g in request.gradients if g.values}
        own = {variable.number: variable for variable in variables}
        untrained: Set[Optional[int]] = set()
        for number, file in old.items():
            is_missed = number is not None and own.get(number) not in self._is_trained
            if is_missed and not self._log.is_zero(file):
                untrained.add(number)
                step = requests[0].step
                self._report_untrained(own.get(number), number, "new", "gets no gradient", step)
        for variable, is_trained in self._is_trained.items():
            if is_trained and (variable.number is None or variable.number not in old):
                untrained.add(variable.number)
                self._report_untrained(variable, None, "old", "gets no gradient")
        return untrained

    def _report_untrained(
        self,
        variable: Optional[FollowedVariable],
        number: Optional[int],
        side: str,
        fate: str,
        step: int = 0,
    ) -> None:
        identity = variable.identity if variable else self._log.readable_identity(number or 0)
        cut = self.cut_off_by.get(variable) if variable else None
        idle, training = self._findings.names if side == "old" else self._findings.names[::-1]
        text = f"it is trained on {training}, and on {idle} it {fate}"
        where = place_of(cut) if cut else _made_at(identity)
        found = self._findings.difference("trained", [identity.name], text, where)
        causes = [f"no_derivative {cut.name}"] if cut else variable.causes if variable else []
        self._findings.add_cause(
            found._replace(step=step or found.step, faulty=side, causes=tuple(causes))
        )

    def _compare_update(self, variable: FollowedVariable, file: str, where: Dict[str, Any]) -> None:
        precision, new = precision_of(variable.dtype), variable.read()
        start = self.files[variable.number or 0]
        gap = self._log.gap_to(file, new, start, precision.epsilon)
        if gap.is_finite_alike and np.isnan(computable(new)).any():
            self._findings.note_not_finite(variable.identity.name)
        if not gap.is_within(relative_tolerance(precision, self._findings.how.rtol)):
            is_still = [
                np.array_equal(self._log.load(start), x) for x in (self._log.load(file), new)
            ]
            if any(is_still) and variable.had_gradient:
                side = SIDES[is_still.index(True)]
                self._report_untrained(variable, None, side, "is not updated")
            else:
                self._report_update(variable, file, gap, where)
        # A large weight is freed here, before its replacement is loaded.
        del new
        if variable.identity.owner == KERAS_LAYER:
            self._other_constants.pop(variable, None)
        self._take_old_value(variable, file)

    def _report_update(
        self, variable: FollowedVariable, file: str, gap: Gap, where: Dict[str, Any]
    ) -> None:
        findings, name = self._findings, variable.identity.name
        is_statistic = _is_moving_statistic(variable) and variable.identity.owner != NO_LAYER
        if is_statistic and file not in self._log.summarised:
            slack = _SLACK_OF_VALUE * float(np.abs(self._log.load(file)).max())
            if gap.is_within(_SLACK_OF_UPDATE, slack):
                text = "{}, which no gradient trains, is updated slightly differently"
                findings.remark(where["file"], where["line"], text, name)
                return
        if variable.had_gradient or not findings.count_as_consequence():
            given = "state and gradients" if variable.had_gradient else "state"
            text = f"from the same {given}, the update differs {amount(gap)}"
            causes = ("update repeated_ids",) if variable in self._with_repeated_ids else ()
            self._updates.append(
                findings.difference("update", [name], text, where)._replace(causes=causes)
            )

    def _take_old_value(self, variable: FollowedVariable, file: str) -> None:
        assert variable.number is not None
        keeps_its_own = variable in self._other_constants or variable.identity.is_integer
        is_stale = variable.is_changed or self.files.get(variable.number) != file
        if is_stale and not keeps_its_own and file not in self._log.summarised:
            variable.assign(self._log.load(file))
        self.files[variable.number], variable.is_changed = file, False


def _is_moving_statistic(variable: FollowedVariable) -> bool:
    """Return whether a Keras layer assigns to it while it is called, as BatchNormalization does."""
    site = variable.written_at
    return not variable.had_gradient and site is not None and site.declared is not None


def _made_at(identity: VariableIdentity) -> Dict[str, Any]:
    return {"file": identity.file, "line": identity.line, "source": identity.source}
