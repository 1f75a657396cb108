"""What a command measured, set beside the baseline. Every way of reporting it starts here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gradwatch.host.errors import ExitStatus
from gradwatch.host.results.assessment import broken_fixes, failure_of
from gradwatch.host.results.records import Document

# `known` is a fault that the baseline has, or that a case lists among its symptoms.
State = Literal["passed", "known", "changed", "failed", "error"]


class Assessed(NamedTuple):
    """One case or API on one environment."""

    environment: str
    subject: str
    state: State
    text: str


def exit_status(assessed: Sequence[Assessed], *, is_accepted: bool) -> ExitStatus:
    states = {each.state for each in assessed}
    if "error" in states:
        return ExitStatus.HARNESS
    is_finding = "failed" in states or ("changed" in states and not is_accepted)
    return ExitStatus.FINDING if is_finding else ExitStatus.OK


@dataclass(frozen=True)
class CaseRun:
    documents: Sequence[Document]
    baselines: Mapping[str, Document]
    # Reads what is recorded of the other releases.
    recorded: Callable[[], Sequence[Document]] = list

    @cached_property
    def assessed(self) -> list[Assessed]:
        return [each for document in self.documents for each in self._assess(document)]

    def _assess(self, document: Document) -> Iterator[Assessed]:
        recorded = self.baselines[document.name].cases if document.name in self.baselines else {}
        for case_id, result in document.cases.items():
            state: State = "passed" if result.verdict == "unaffected" else "known"
            text = result.describe()
            if result.verdict == "error":
                state, text = "error", result.reason or ""
            elif failure := failure_of(result, recorded.get(case_id)):
                state, text = "failed" if failure_of(result, None) else "changed", failure
            elif broken := broken_fixes(case_id, result, recorded.get(case_id), self._everything):
                state, text = "changed", broken
            yield Assessed(document.name, case_id, state, text)

    def _everything(self) -> list[Document]:
        return [*self.documents, *self.recorded()]
