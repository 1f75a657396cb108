"""The record of what ran: ops, and the values between them. It keeps no tensor alive."""

from types import CodeType
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

from gradwatch.intercept.places import Place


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
    # The line that made the layer, for an op inside a model that runs none of the user's code.
    layer: Optional[Place] = None
    # The library functions between the user's line and the op.
    through: Tuple[str, ...] = ()

    @property
    def place(self) -> Optional[Place]:
        return self.stack[-1].place if self.stack else None


class Op:
    __slots__ = ("forward", "from_gradient", "inputs", "lost", "name", "site", "time", "writes")

    def __init__(self, name: str, inputs: List["Value"], site: Site, time: int) -> None:
        self.name, self.inputs, self.site, self.time = name, inputs, site, time
        # Earlier assignments to the variables that it reads.
        self.writes = [write for value in inputs for write in value.writes]
        # The inputs to which its backward step gave None.
        self.lost: Set[int] = set()
        # For an op of a backward pass, the op whose step it is part of.
        self.forward: Optional[Op] = None
        self.from_gradient: bool = any(v.op is not None and v.op.from_gradient for v in inputs)

    @property
    def label(self) -> str:
        return self.site.api or self.name

    @property
    def only_passes_on(self) -> bool:
        return self.name in ("ReadVariableOp", "Identity")

    @property
    def takes_host_value(self) -> bool:
        return any(value.op is None and not value.is_variable for value in self.inputs)


class Value:
    """A tensor, or a variable's handle. `op` is None for one that came from Python."""

    __slots__ = ("culprit", "dtype", "is_finite", "op", "serial", "writes", "zeroed_at")

    def __init__(self, op: Optional[Op], dtype: Any, serial: int, is_finite: bool) -> None:
        self.op, self.dtype, self.serial, self.is_finite = op, dtype, serial, is_finite
        self.writes: Tuple[Op, ...] = ()
        # For a gradient that is not finite, the forward op whose backward step made it so.
        self.culprit: Optional[Op] = None
        self.zeroed_at = 0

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

    def was_open_at(self, time: int) -> bool:
        spans = zip(self.starts, [*self.stops, float("inf")])
        return any(start < time <= stop for start, stop in spans)
