"""Derivatives that were held against a second way to compute them."""

from typing import Dict, FrozenSet, List, NamedTuple, Optional, Sequence, Set, Tuple

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.records import Op


class Disagreement(NamedTuple):
    """One number of a derivative as the script got it, and as it should be."""

    given: complex
    right: complex


class Comparison(NamedTuple):
    """A custom gradient for one input, against the derivative of the function's body.

    Attributes:
        slopes: Both along the direction in which they differ most. Finite differences confirm the
            right one.
        factor: The given gradient over the right one, if that is the same for most entries.
        opposed: The share of entries whose sign is wrong, or that have moved to another entry.
        is_identity: Whether the body only scales this input, so that it exists for its gradient.
        passes_through: Whether the given gradient is a multiple of the upstream one.
    """

    slopes: Disagreement
    factor: Optional[float]
    opposed: float
    is_identity: bool = False
    passes_through: bool = False


class CustomGradient:
    """The first call of one of the user's functions under `tf.custom_gradient`."""

    def __init__(self, name: str, called_at: Optional[Place], returns_at: Optional[Place]) -> None:
        self.name, self.called_at, self.returns_at = name, called_at, returns_at
        #: The keywords under which it got tensors that depend on a source, if it was then skipped.
        self.skipped_for: List[str] = []
        #: Whether its result is not computed from an upstream gradient whose entries differ.
        self.ignores_upstream = False
        self.forward_ops: FrozenSet[str] = frozenset()
        self.backward_ops: Set[str] = set()
        self.comparisons: List[Comparison] = []


class DerivativeFacts:
    def __init__(self) -> None:
        self.custom: List[CustomGradient] = []
        #: The ops whose registered gradient finite differences contradict.
        self.wrong_ops: List[Tuple[Op, Disagreement]] = []
        #: The ops of a compiled function whose gradient XLA gets wrong, or cannot compile.
        self.wrong_under_xla: List[Tuple[Op, Sequence[str], Optional[Disagreement]]] = []
        #: For each call of `batch_jacobian`, how far other rows move for each unit that one does.
        self.coupling: Dict[Optional[Place], float] = {}
        #: What a function under `tf.recompute_grad` does anew when it runs for the second time.
        self.made_again: Set[Optional[Place]] = set()
        self.drawn_again: Set[Optional[Place]] = set()
        #: In forward mode: custom gradients, and second derivatives from nested accumulators.
        self.forward_custom: Dict[Optional[Place], Disagreement] = {}
        self.forward_nested: Dict[Optional[Place], Disagreement] = {}
