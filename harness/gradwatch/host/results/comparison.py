"""What `compare` found."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gradwatch.host.errors import ExitStatus, exit_status
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.shared.evidence import Evidence
from gradwatch.shared.protocol.messages import Difference


class KnownFault(NamedTuple):
    """A recorded fault of the new release, in an API that the script uses.

    `is_met` says whether the script called it with the mode, dtype and values at which it fails.
    """

    api: str
    fault: str
    is_met: bool
    file: str | None = None
    line: int | None = None
    case: str | None = None
    workaround: str | None = None


@dataclass
class TrainingComparison:
    """`unchecked` has a sentence for each thing that could not be compared."""

    old: EnvironmentInfo
    new: EnvironmentInfo
    names: tuple[str, str]
    steps: int = 0
    variables: int = 0
    differences: list[Difference] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    known_faults: list[KnownFault] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    is_machines_fault: bool = False
    ran_functions_eagerly: bool = False
    output: str = ""

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.steps, len(self.differences), self.unchecked)

    @property
    def obstacle(self) -> str | None:
        return " Also, ".join(self.unchecked) or None

    @property
    def status(self) -> ExitStatus:
        if self.is_machines_fault:
            return ExitStatus.HARNESS
        return exit_status(self.evidence, if_incomplete=ExitStatus.USAGE)
