"""Which gradients that are None count as lost, and which the script expects."""

from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

import tensorflow as tf

from gradwatch.inside.trace.paths import deciding_cut
from gradwatch.inside.trace.records import Value
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.why.cause import Asked, Cause, Conclusion, Source
from gradwatch.inside.why.lost import DROPPED, Lost
from gradwatch.shared.numeric.outcomes import SYMPTOMS
from gradwatch.shared.protocol.findings import CANNOT_TELL


class _Entry(NamedTuple):
    """`healthy` holds the sources that did get a gradient from the same call."""

    conclusion: Conclusion
    value: Value
    healthy: List[Value]
    asked_at: int

    @property
    def is_plainly_unused(self) -> bool:
        """With a note, the value left TensorFlow, and zeros may be hiding a detour."""
        cause = self.conclusion.cause
        return cause.name == "unused" and not cause.note and DROPPED not in cause.details

    @property
    def is_zero_filled(self) -> bool:
        if not self.is_plainly_unused or self.value.zero_filled_at < self.asked_at:
            return False
        # Zeros for the healthy ones too are an accumulator, and no answer to a `None`.
        return all(value.zero_filled_at < self.asked_at for value in self.healthy)


class Missing:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._entries: List[_Entry] = []
        self._examined: Set[Tuple[Any, int]] = set()
        self._ever_answered: Dict[Value, bool] = {}

    @property
    def zero_filled(self) -> List[str]:
        names = (entry.conclusion.name for entry in self._entries if entry.is_zero_filled)
        return list(dict.fromkeys(filter(None, names)))

    def conclusions(self) -> Iterator[Conclusion]:
        for entry in self._entries:
            conclusion = entry.conclusion
            if entry.is_zero_filled:
                continue
            # Zeros are the right advice only for a variable that another loss does train.
            if entry.is_plainly_unused and entry.value in self._ever_answered:
                conclusion = conclusion._replace(cause=conclusion.cause._replace(details=("here",)))
            yield conclusion

    def examine(self, asked: Asked, no_targets: Optional[Cause]) -> Lost:
        lost = Lost(asked, self._tracer.exports, self._tracer.began)
        healthy = [source.value for source in asked.sources if source.gradient is not None]
        self._ever_answered.update((value, True) for value in healthy if value.is_variable)
        for index, source in enumerate(asked.sources):
            is_filled = _is_filled_by_the_tape(asked, source)
            key = asked.op.site.caller, index
            if (source.gradient is not None and not is_filled) or key in self._examined:
                continue
            if healthy and _is_frozen_in_a_layer(source):
                continue
            self._examined.add(key)
            cause = lost.why_none(source)
            if is_filled and not _is_a_fault_behind_zeros(cause):
                continue
            if cause.name == "unused":
                cause = no_targets or cause
            conclusion = Conclusion(cause, SYMPTOMS["zero" if is_filled else "none"], source.name)
            self._entries.append(_Entry(conclusion, source.value, healthy, asked.op.time))
        return lost


def _is_filled_by_the_tape(asked: Asked, source: Source) -> bool:
    if not asked.request.fills_zeros or source.gradient is None or source.gradient.size:
        return False
    if source.value not in asked.ancestry:
        return True
    path, watched_at = asked.ancestry.path_from(source.value), asked.tape.watched.get(source.value)
    is_in_time = watched_at is not None and not (path and path[0].op.time <= watched_at)
    return not (source.value.is_variable or is_in_time) or deciding_cut(path) is not None


def _is_a_fault_behind_zeros(cause: Cause) -> bool:
    """Who asks for zeros expects some source to be unused, or stopped."""
    if cause.name == "unused":
        return DROPPED in cause.details
    return cause.name != CANNOT_TELL and not (cause.op and cause.op.name == "StopGradient")


def _is_frozen_in_a_layer(source: Source) -> bool:
    if getattr(source.held, "trainable", True):
        return False
    made = source.value.op
    return (
        made is None
        or not isinstance(source.held, tf.Variable)
        or "add_weight" in made.site.through
    )
