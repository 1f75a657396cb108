"""The one rule by which every command and function of gradwatch decides that something passed."""

from typing import NamedTuple, Sequence


class Evidence(NamedTuple):
    """What a check saw. It passes only if it checked something, missed nothing and found no fault.

    Attributes:
        checked: How many things were really checked: steps, gradients, variables or calls.
        faults: How many faults were found.
        unchecked: A sentence for each thing that was to be checked and was not, or only in part.
    """

    checked: int
    faults: int = 0
    unchecked: Sequence[str] = ()

    @property
    def is_complete(self) -> bool:
        return self.checked > 0 and not self.unchecked

    @property
    def is_pass(self) -> bool:
        return self.is_complete and not self.faults
