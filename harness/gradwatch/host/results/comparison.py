"""What `compare` found."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gradwatch.host.errors import ExitStatus
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.shared.protocol.messages import Difference


class KnownFault(NamedTuple):
    """Of the new release, in an API that the script uses.

    `is_met` if the script was seen to call it with the mode, dtype and values at which it fails.
    """

    api: str
    fault: str
    is_met: bool
    file: str | None = None
    line: int | None = None
    case: str | None = None
    workaround: str | None = None


@dataclass
class Comparison:
    """`obstacle` says why the sides could not be compared, or not to the end."""

    old: EnvironmentInfo
    new: EnvironmentInfo
    names: tuple[str, str]
    steps: int = 0
    variables: int = 0
    differences: list[Difference] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    known_faults: list[KnownFault] = field(default_factory=list)
    obstacle: str | None = None
    is_machines_fault: bool = False
    ran_functions_eagerly: bool = False
    output: str = ""

    @property
    def status(self) -> ExitStatus:
        if self.is_machines_fault:
            return ExitStatus.HARNESS
        if self.differences:
            return ExitStatus.FINDING
        return ExitStatus.USAGE if self.obstacle else ExitStatus.OK
