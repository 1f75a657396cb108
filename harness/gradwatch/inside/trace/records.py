"""The record of what ran: ops, and the values between them. It keeps no tensor alive."""

import math
from types import CodeType
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from gradwatch.inside.intercept.places import Place


class Call(NamedTuple):
    """One of the user's frames, at the line that it had reached."""

    frame: int
    code: CodeType
    line: int

    @property
    def place(self) -> Place:
        return Place(self.code.co_filename, self.line)


class Site(NamedTuple):
    """Where an op came from. `stack` holds the user's frames, the outermost first."""

    stack: Tuple[Call, ...] = ()
    api: str = ""
    # For an op inside a library's layer or loss: the line that made or compiled it.
    declared: Optional[Place] = None
    # The library functions between the user's line and the op.
    through: Tuple[str, ...] = ()

    @property
    def place(self) -> Optional[Place]:
        return self.stack[-1].place if self.stack else None

    @property
    def caller(self) -> Tuple[Place, ...]:
        return tuple(call.place for call in self.stack)


class Op:
    def __init__(self, name: str, inputs: List["Value"], site: Site, time: int) -> None:
        self.name, self.inputs, self.site, self.time = name, inputs, site, time
        # Earlier assignments to the variables that it reads.
        self.writes = [write for value in inputs for write in value.writes]
        # The inputs to which its backward step gave None.
        self.lost: Set[int] = set()
        # Whether its backward step is not finite even for an incoming gradient of zero.
        self.is_singular = False
        # For an op of a backward pass, the op whose step it is part of.
        self.forward: Optional[Op] = None
        self.from_gradient: bool = any(v.op is not None and v.op.from_gradient for v in inputs)

    @property
    def label(self) -> str:
        return self.site.api or self.name

    @property
    def place(self) -> Optional[Place]:
        """The line that chose this op."""
        return self.site.declared or self.site.place

    @property
    def written(self) -> "Op":
        """The op that the user wrote: a second derivative's ops are part of a backward pass."""
        return self if self.forward is None else self.forward.written

    @property
    def only_passes_on(self) -> bool:
        return self.name in ("ReadVariableOp", "Identity")

    @property
    def takes_host_value(self) -> bool:
        return any(value.op is None and not value.is_variable for value in self.inputs)


class Value:
    """A tensor, or a variable's handle. `op` is None for one that came from Python."""

    def __init__(
        self, op: Optional[Op], dtype: Any, serial: int, shape: Tuple[int, ...], size: float
    ) -> None:
        self.op, self.dtype, self.serial, self.shape = op, dtype, serial, shape
        # The largest magnitude in it, or NaN.
        self.size = size
        self.was_target = False
        self.name: Optional[str] = None
        # For a gradient, the forward op whose backward step made it not finite, or zero.
        self.culprit: Optional[Op] = None
        self.zeroer: Optional[Op] = None
        # For a variable. An optimizer's updates are not among the `writes`.
        self.writes: Tuple[Op, ...] = ()
        self.assignments = 0
        self.update: Optional[Site] = None
        # When the user's own `tf.zeros_like` was last called on it.
        self.zero_filled_at = 0

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.size)

    @property
    def origin(self) -> Optional[Place]:
        return None if self.op is None else self.op.place

    @property
    def held(self) -> "Value":
        """The variable, for a value that was only read from one."""
        value = self
        while value.op is not None and value.op.inputs and value.op.only_passes_on:
            value = value.op.inputs[0]
        return value

    @property
    def is_variable(self) -> bool:
        return bool(self.dtype.name == "resource")

    @property
    def carries_gradient(self) -> bool:
        dtype = self.dtype
        return bool(dtype.is_floating or dtype.is_complex or dtype.name in ("resource", "variant"))


class Export(NamedTuple):
    """A value that left TensorFlow."""

    value: Value
    site: Site
    time: int


class TapeRecord:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.starts: List[int] = []
        self.stops: List[int] = []
        self.watched: Dict[Value, int] = {}
        # By the identity of each op's attrs, which are held here so that it stays unique.
        self.ops: Dict[int, Tuple[Any, Op]] = {}
        self.branched_in_function = False
        # When each tf.function that was called under it began and ended.
        self.graph_spans: List[Tuple[int, int]] = []

    @property
    def recorded(self) -> List[Op]:
        return sorted((op for _, op in self.ops.values()), key=lambda op: op.time)

    def was_open_at(self, time: int) -> bool:
        spans = zip(self.starts, [*self.stops, float("inf")])
        return any(start < time <= stop for start, stop in spans)

    def was_in_a_graph(self, value: Value) -> bool:
        """A tape sees a graph as one op, and so none of the tensors inside it."""
        time = 0 if value.op is None or value.is_variable else value.op.time
        return any(start < time <= stop for start, stop in self.graph_spans)
