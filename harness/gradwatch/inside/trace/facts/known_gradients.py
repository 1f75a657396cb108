"""What was measured where a step met the condition of one of TensorFlow's known faults."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.records import Op, Value


class SlopePair(NamedTuple):
    """The loss's slope through one call, as the weights move in one direction.

    Attributes:
        given: By TensorFlow's gradient. It is None if that has the wrong shape.
        true: By finite differences or by a closed form.
        doubt: How far `true` may be off. It is large at a kink.
    """

    given: Optional[float]
    true: float
    doubt: float = 0.0


class TestedCall(NamedTuple):
    """`condition` says in words what the call met, and `sources` what its arguments depend on."""

    suspect: str
    op: Op
    condition: str
    sources: Sequence[str]
    slopes: Sequence[SlopePair]
    is_half_precision: bool = False
    #: The share of the slope that rounding alone can spoil.
    rounding: float = 0.0


class OwnSample(NamedTuple):
    """A normal's log_prob was taken of a value that moves with its mean.

    Attributes:
        whole: The size of the loss's gradient by the mean.
        score: The size of its gradient by the value, which is what would be left if that were held.
    """

    op: Op
    sources: Sequence[str]
    whole: float
    score: float


class KnownGradientFacts:
    def __init__(self) -> None:
        self.tested: List[TestedCall] = []
        #: The `Pow` ops that raised 0 to the power of 0.
        self.zeros_to_the_zero: Set[Op] = set()
        self.own_samples: List[OwnSample] = []
        #: The variables of RealNVP's default template, each with its name and the user's line.
        self.in_templates: Dict[Value, Tuple[str, Optional[Place]]] = {}
        #: Those of them that a loss was computed from, and those whose gradient was asked for.
        self.templates_used: Set[Value] = set()
        self.templates_asked: Set[Value] = set()
