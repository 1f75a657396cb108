"""`gradwatch.watch()`: say what keeps the training inside a block from learning."""

import sys
from typing import Any, Callable, Dict, Iterable, List, Optional, Set, Tuple

import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.interceptor import Interceptor
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.why.advice import as_finding
from gradwatch.inside.why.cause import Cause, Conclusion
from gradwatch.inside.why.examiner import Examiner
from gradwatch.shared.protocol.findings import (
    CANNOT_TELL,
    Finding,
    what_was_seen,
    zero_fill_remarks,
)
from gradwatch.shared.protocol.messages import ScriptReport

_active: Set["Watch"] = set()


class Watch:
    """`findings`, `undetermined` and `remarks` fill as the block runs."""

    def __init__(self, steps: Optional[int], quiet: bool, parts: Optional[Parts] = None) -> None:
        self._limit, self._quiet, self._parts = steps, quiet, parts
        self._patches = Patches()
        self.on_news: Callable[[], None] = lambda: None
        self.on_limit: Callable[[], None] = self._patches.close

    @property
    def findings(self) -> List[Finding]:
        return [finding for finding in self.report().findings if finding.cause != CANNOT_TELL]

    @property
    def undetermined(self) -> List[Finding]:
        """What may be wrong, for a reason that tracing could not establish."""
        report = self.report()
        if not report.steps and not report.findings:
            cause = Cause(CANNOT_TELL, None, "no gradient was seen, so nothing was checked")
            return [as_finding(cause, "no training")]
        return [finding for finding in report.findings if finding.cause == CANNOT_TELL]

    @property
    def remarks(self) -> List[str]:
        """What is a fault only if it was not meant."""
        return list(self.report().remarks)

    @property
    def zero_filled(self) -> List[str]:
        """Variables that the loss never uses, whose `None` the code replaces with zeros."""
        return self._examiner.missing.zero_filled

    @property
    def passed(self) -> bool:
        """Gradients were seen, and nothing is wrong with them."""
        report = self.report()
        return report.steps > 0 and not report.findings

    def __enter__(self) -> "Watch":
        if not tf_private.can_trace():
            raise RuntimeError(f"Tracing needs TensorFlow 2.1 or newer, not {tf.__version__}.")
        if _active:
            raise RuntimeError("gradwatch is watching already. Use one watch() at a time.")
        _active.add(self)
        self._patches.on_undo(_active.clear)
        try:
            parts = self._parts or Parts(self._patches)
            self._examiner = Examiner(
                self._patches, parts, self._limit, lambda: self.on_news(), lambda: self.on_limit()
            )
            Interceptor(self._examiner, self._patches)
        except BaseException:
            self._patches.close()
            raise
        return self

    def __exit__(self, *exception: Any) -> None:
        self._note_movement()
        self._patches.close()
        if not self._quiet:
            print(self, file=sys.stderr)

    def __str__(self) -> str:
        report = self.report()
        said = [*map(str, report.findings)] or [what_was_seen(report.steps, report.weights)]
        said += [*zero_fill_remarks(self.zero_filled), *(f"remark: {r}" for r in report.remarks)]
        notice = ["(tf.function ran eagerly.)"] if report.ran_functions_eagerly else []
        return "\n".join([*said, *notice])

    def report(self) -> ScriptReport:
        self._note_movement()
        examiner = self._examiner
        conclusions = list(examiner.conclusions())
        remarks = [f.headline for f in _grouped(each for each in conclusions if each.is_remark)]
        if examiner.non_finite.tolerated:
            remarks.append(
                "A scaled gradient overflowed, as it does until the loss scale has fallen."
            )
        return ScriptReport(
            steps=examiner.steps,
            findings=tuple(_grouped(each for each in conclusions if not each.is_remark)),
            zero_filled=tuple(self.zero_filled),
            ran_functions_eagerly=examiner.ran_functions_eagerly,
            remarks=tuple(remarks),
            weights=examiner.ledger.summary(),
            uses=examiner.uses.differentiated(),
            may_differ_in_graphs=examiner.may_differ_in_graphs,
        )

    def summary(self) -> Dict[str, Any]:
        """The report as plain data."""
        report = self.report()
        return {
            "findings": [finding._asdict() for finding in report.findings],
            "zero_filled": list(report.zero_filled),
            "steps": report.steps,
            "ran_functions_eagerly": report.ran_functions_eagerly,
            "remarks": list(report.remarks),
        }

    def _note_movement(self) -> None:
        """Only while it traces: what the block does after that was not seen."""
        if self in _active and tf.executing_eagerly():
            self._examiner.ledger.note_movement()


def watch(steps: Optional[int] = 5, quiet: bool = False) -> Watch:
    """Examine the training in a `with` block, and print what it found at the end unless `quiet`.

    Functions run eagerly while it traces. After `steps` training steps the block goes on
    untraced; None traces all of it.
    """
    return Watch(steps, quiet)


def observe_script(steps: int, on_news: Callable[[], None], on_limit: Callable[[], None]) -> Watch:
    watching = Watch(steps, quiet=True)
    watching.on_news, watching.on_limit = on_news, on_limit
    return watching.__enter__()


def _grouped(conclusions: Iterable[Conclusion]) -> List[Finding]:
    """Variables that share a cause and a line make one finding."""
    findings: Dict[Tuple[Any, ...], Finding] = {}
    for cause, symptom, name, _ in conclusions:
        key = cause.name, cause.place, symptom
        if key not in findings:
            findings[key] = as_finding(cause, symptom)
        if name is not None and name not in findings[key].variables:
            findings[key].variables.append(name)
    return list(findings.values())
