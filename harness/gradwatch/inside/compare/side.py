"""The events that both sides of a comparison hear."""

import abc
from typing import Any, Dict, List, NamedTuple, Optional

from gradwatch.inside.compare.graph import LossGraph
from gradwatch.inside.compare.matching import FollowedVariable
from gradwatch.inside.intercept.listener import Request
from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.records import Value
from gradwatch.shared.protocol.messages import Compared
from gradwatch.shared.training_log import TrainingLog


class ComputedGradients(NamedTuple):
    """One call of `tape.gradient`. `variables` has None for each source that is a tensor."""

    request: Request
    place: Optional[Place]
    variables: List[Optional[FollowedVariable]]
    sources: List[Optional[Value]]
    gradients: List[Any]
    graph: LossGraph


class BatchSource(NamedTuple):
    """An input pipeline or, if `layer` names one, an augmentation layer of the release `keras`.

    `key` is the same on both sides. `is_input` is true for what the layer is given.
    """

    key: str
    place: Optional[Place] = None
    has_drawn: bool = True
    layer: str = ""
    keras: str = ""
    is_input: bool = False


class RunEnding(NamedTuple):
    variables: List[FollowedVariable]
    has_raised: bool
    is_round_complete: bool
    repeated_draws: Dict[str, Optional[Place]]
    has_random_pipeline: bool


class ComparedSide(abc.ABC):
    log: TrainingLog

    @abc.abstractmethod
    def variable_first_used(self, variable: FollowedVariable) -> None:
        """The script is about to read this variable for the first time."""

    @abc.abstractmethod
    def round_began(self, variables: List[FollowedVariable]) -> None:
        """The script has opened a tape. `variables` are all that it has used so far."""

    @abc.abstractmethod
    def gradients_computed(self, computed: ComputedGradients) -> List[Any]:
        """Return the gradients that the script is to get."""

    @abc.abstractmethod
    def update_applied(
        self, variables: List[FollowedVariable], place: Optional[Place], optimizer: str
    ) -> None:
        """The optimizer with this public name, which was made at `place`, changed the variables."""

    @abc.abstractmethod
    def share(self, source: BatchSource, tensors: List[Any]) -> List[Any]:
        """Return the tensors that the script is to get as this batch."""

    @abc.abstractmethod
    def finish(self, ending: RunEnding, compared: Compared) -> Compared:
        """Return `compared` with what this side has found."""
