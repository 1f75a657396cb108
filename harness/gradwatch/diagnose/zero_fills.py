"""Tell when a script expects an unused variable's `None`, and puts zeros in its place."""

from typing import NamedTuple, Sequence

from gradwatch.diagnose.trace import Op, Value


def note_zeros(op: Op) -> None:
    """Mark the tensor or variable that the user's own `tf.zeros_like` was called on."""
    if op.name == "ZerosLike" and op.site.api == "tf.zeros_like" and op.forward is None:
        value = op.inputs[0]
        while value.op and value.op.inputs and value.op.only_passes_on:
            value = value.op.inputs[0]
        value.zeroed_at = op.time


class UnusedSource(NamedTuple):
    """`healthy` holds the sources that did get a gradient from the same call."""

    value: Value
    healthy: Sequence[Value]
    asked_at: int

    @property
    def is_zero_filled(self) -> bool:
        if self.value.zeroed_at < self.asked_at:
            return False
        # Zeros for the healthy ones too are an accumulator, and no answer to a `None`.
        return all(value.zeroed_at < self.asked_at for value in self.healthy)
