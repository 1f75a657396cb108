"""`gradwatch.watch()`: explain each gradient that is lost or not finite inside a block."""

import sys
from collections import Counter
from typing import Any, Callable, Dict, Iterator, List, Optional, Set, Tuple

import tensorflow as tf

from gradwatch.diagnose import catalogue
from gradwatch.diagnose.causes import Cause, Question, why_raised
from gradwatch.diagnose.targets import MissingTargets
from gradwatch.diagnose.trace import Op, Value
from gradwatch.diagnose.tracer import Tracer, culprit_of
from gradwatch.diagnose.zero_fills import UnusedSource
from gradwatch.intercept import tf_private
from gradwatch.intercept.patches import Patches
from gradwatch.intercept.places import is_library_arithmetic, name_of, user_place
from gradwatch.protocol.findings import CANNOT_TELL, Finding, zero_fill_remarks
from gradwatch.protocol.messages import ScriptReport
from gradwatch.protocol.stable_text import stable_text

_NOTE_LENGTH = 200
_active: Set["Watch"] = set()


class Watch:
    """`findings` and `undetermined` fill as the block runs."""

    def __init__(self, steps: Optional[int], quiet: bool) -> None:
        self._limit, self._quiet = steps, quiet
        self._found: Dict[Tuple[Any, ...], Finding] = {}
        self._calls: Dict[Any, int] = Counter()
        self._explained: Set[Tuple[Any, ...]] = set()
        self._unused: Dict[Tuple[Any, str], UnusedSource] = {}
        self._patches = Patches()
        self.on_news: Callable[[], None] = lambda: None
        self.on_limit: Callable[[], None] = self._patches.close

    @property
    def findings(self) -> List[Finding]:
        return [finding for finding in self._standing() if finding.cause != CANNOT_TELL]

    @property
    def undetermined(self) -> List[Finding]:
        """Gradients that are bad, for a reason that tracing could not establish."""
        return [finding for finding in self._standing() if finding.cause == CANNOT_TELL]

    @property
    def zero_filled(self) -> List[str]:
        """Variables that the loss never uses, whose `None` the code replaces with zeros."""
        return [name for (_, name), source in self._unused.items() if source.is_zero_filled]

    def _standing(self) -> Iterator[Finding]:
        filled = {pair for pair, source in self._unused.items() if source.is_zero_filled}
        for key, finding in self._found.items():
            names = [name for name in finding.variables if (key, name) not in filled]
            if names or not finding.variables:
                yield finding._replace(variables=names)

    @property
    def _ran_functions_eagerly(self) -> bool:
        """Keras 2's `fit` sees that functions run eagerly, and then makes none."""
        return self._tracer.ran_functions_eagerly or self._targets.saw_fit

    def __enter__(self) -> "Watch":
        if not tf_private.can_trace():
            raise RuntimeError(f"Tracing needs TensorFlow 2.1 or newer, not {tf.__version__}.")
        if _active:
            raise RuntimeError("gradwatch is watching already. Use one watch() at a time.")
        self._began = tf_private.next_serial_number()
        _active.add(self)
        self._patches.on_undo(_active.clear)
        try:
            self._tracer = Tracer(self._patches)
            self._targets = MissingTargets(
                self._patches, lambda cause: self._add(cause, "no gradient")
            )
            self._patches.wrap(tf.GradientTape, "gradient", self._gradient)
            self.notice_new_libraries()
        except BaseException:
            self._patches.close()
            raise
        return self

    def __exit__(self, *exception: Any) -> None:
        self._patches.close()
        said = [*map(str, self._standing()), *zero_fill_remarks(self.zero_filled)]
        if said and not self._quiet:
            notice = ["(tf.function ran eagerly.)"] if self._ran_functions_eagerly else []
            print(*said, *notice, sep="\n", file=sys.stderr)

    def notice_new_libraries(self) -> None:
        self._targets.notice_new_libraries()

    def summary(self) -> ScriptReport:
        return ScriptReport(
            max(self._calls.values(), default=0),
            (),
            tuple(self._standing()),
            tuple(self.zero_filled),
            self._ran_functions_eagerly,
        )

    def _gradient(
        self, original: Any, tape: Any, target: Any, sources: Any, *more: Any, **options: Any
    ) -> Any:
        if is_library_arithmetic():
            return original(tape, target, sources, *more, **options)
        site = self._tracer.user_code.site()
        # A step is one more call from the same place, so a script's separate examples all run.
        caller = tuple(call.place for call in site.stack)
        if self._calls[caller] == self._limit:
            self.on_limit()
            return original(tape, target, sources, *more, **options)
        self._calls[caller] += 1
        try:
            gradients = original(tape, target, sources, *more, **options)
        except Exception as error:
            failed, self._tracer.failed_step = self._tracer.failed_step, None
            if failed is not None and failed[0] is error:
                cause = why_raised(error, failed[1])
                note = (
                    stable_text(str(error))[:_NOTE_LENGTH]
                    if cause.name == "backward_error"
                    else None
                )
                names = [name_of(s, index) for index, s in enumerate(tf_private.flatten(sources))]
                self._add(cause._replace(note=note), "no gradient", *names)
            raise
        values = list(filter(None, map(self._tracer.value_of, tf_private.flatten(target))))
        asking = Op("gradient", values, site, self._tracer.time + 1)
        self._examine(tape, asking, tf_private.flatten(sources), tf_private.flatten(gradients))
        self._tracer.age()
        if self._calls[caller] == 1:
            self.on_news()
        return gradients

    def _examine(self, tape: Any, asking: Op, sources: List[Any], gradients: List[Any]) -> None:
        record, question = self._tracer.tapes.get(tape), None
        reached = [source for source, gradient in zip(sources, gradients) if gradient is not None]
        all_lost, healthy = not reached, list(filter(None, map(self._tracer.value_of, reached)))
        for index, (source, gradient) in enumerate(zip(sources, gradients)):
            symptom = self._symptom(source, gradient, all_lost)
            key = (tuple(call.place for call in asking.site.stack), index, symptom)
            if symptom is None or key in self._explained:
                continue
            self._explained.add(key)
            value = self._tracer.value_of(source)
            if record is None or value is None or not tf.executing_eagerly():
                reason = (
                    "it is not a plain eager tensor or variable, on a tape opened while tracing"
                )
                cause = Cause(CANNOT_TELL, user_place(), reason)
            else:
                question = question or Question(
                    tape, record, asking, self._tracer.exports, self._began
                )
                cause = self._cause(question, source, value, gradient)
            name = name_of(source, index)
            # With a note, the value left TensorFlow, and zeros may be hiding a detour.
            if value is not None and cause.name == "unused" and not cause.note:
                self._unused[_key(cause, symptom), name] = UnusedSource(value, healthy, asking.time)
            self._add(cause, symptom, name)

    def _symptom(self, source: Any, gradient: Any, all_lost: bool) -> Optional[str]:
        if gradient is None:
            is_frozen = not getattr(source, "trainable", True) and self._belongs_to_a_layer(source)
            return None if is_frozen and not all_lost else "no gradient"
        value = self._tracer.value_of(gradient)
        # Loss scaling overflows on purpose, to find its scale.
        if value is None or value.is_finite or self._tracer.user_code.scales_losses:
            return None
        return "NaN or infinite gradient"

    def _belongs_to_a_layer(self, variable: Any) -> bool:
        value = self._tracer.value_of(variable)
        if value is None or value.op is None or not isinstance(variable, tf.Variable):
            return True
        return "add_weight" in value.op.site.through

    def _cause(self, question: Question, source: Any, value: Value, gradient: Any) -> Cause:
        if gradient is None:
            cause = question.why_none(source, value)
            return (self._targets.cause or cause) if cause.name == "unused" else cause
        arrived = self._tracer.value_of(gradient)
        culprit = culprit_of(arrived) if arrived else None
        if culprit is None:
            return Cause(CANNOT_TELL, user_place(), "no single backward step went wrong")
        return question.why_not_finite(culprit)

    def _add(self, cause: Cause, symptom: str, *names: str) -> None:
        key = _key(cause, symptom)
        if key not in self._found:
            self._found[key] = _as_finding(cause, symptom)
        variables = self._found[key].variables
        for name in names:
            if name not in variables:
                variables.append(name)
        self.on_news()


def watch(steps: Optional[int] = 5, quiet: bool = False) -> Watch:
    """Explain the bad gradients of a `with` block, and print them at its end unless `quiet`.

    Functions run eagerly while it traces. After `steps` training steps the block goes on
    untraced; None traces all of it.
    """
    return Watch(steps, quiet)


def observe_script(steps: int, on_news: Callable[[], None], on_limit: Callable[[], None]) -> Watch:
    watching = Watch(steps, quiet=True)
    watching.on_news, watching.on_limit = on_news, on_limit
    return watching.__enter__()


def _key(cause: Cause, symptom: str) -> Tuple[Any, ...]:
    return cause.name, cause.place, symptom


def _as_finding(cause: Cause, symptom: str) -> Finding:
    place, op = cause.place, cause.op
    case = catalogue.matching_case(cause.name, *cause.details, *((op.label, op.name) if op else ()))
    return Finding(
        cause=cause.name,
        file=place.file if place else None,
        line=place.line if place else None,
        source=place.source if place else "",
        op=op.name if op else None,
        variables=[],
        symptom=symptom,
        explanation=("cannot tell: " if cause.name == CANNOT_TELL else "") + cause.explanation,
        note=cause.note,
        case=case,
        workaround=catalogue.workaround(case, op.name if op else "") if case else None,
    )
