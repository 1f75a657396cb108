"""A variable that `compare` follows, and how its counterpart on the other side is found."""

from typing import Callable, Container, List, Optional, Sequence, Tuple

from gradwatch.inside.trace.records import Site
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.training_log import VariableIdentity


class FollowedVariable:
    def __init__(
        self,
        identity: VariableIdentity,
        dtype: str,
        read: Callable[[], Array],
        assign: Callable[[Array], object],
    ) -> None:
        self.identity, self.dtype, self.read, self.assign = identity, dtype, read, assign
        #: Why Keras may not track it, as ids in the table of causes.
        self.causes: List[str] = []
        #: Its position among the log's variables, or None if the log has no counterpart.
        self.number: Optional[int] = None
        #: Whether it was assigned to since it was last logged or compared.
        self.is_changed = False
        #: Where it was last assigned to, or None if an optimizer did that.
        self.written_at: Optional[Site] = None
        self.had_gradient = self.is_random = False


def counterpart(
    own: VariableIdentity,
    others: Sequence[VariableIdentity],
    taken: Container[int],
    is_same_script: bool,
) -> Optional[int]:
    """Return the number of the free variable that is most like `own`. Ties go to the first used."""

    def likeness(other: VariableIdentity) -> Tuple[bool, bool, bool, int]:
        # Keras 2's depthwise_kernel is Keras 3's kernel.
        is_same_role = own.role.split("_")[-1] == other.role.split("_")[-1]
        is_same_line = own.source == other.source
        is_same_rank = is_same_line and own.rank == other.rank
        return is_same_role, is_same_line, is_same_rank, len({*own.words} & {*other.words})

    def is_possible(other: VariableIdentity) -> bool:
        is_same_role, is_same_line, _, _ = likeness(other)
        has_no_role = not own.role or not other.role
        is_plausible = is_same_role or has_no_role or (is_same_line and not is_same_script)
        return own.shape == other.shape and own.is_integer == other.is_integer and is_plausible

    free = [n for n, other in enumerate(others) if n not in taken and is_possible(other)]
    return max(free, key=lambda number: likeness(others[number]), default=None)
