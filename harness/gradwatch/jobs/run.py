"""`run`: measure cases, and compare them with the baseline."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from gradwatch.catalog.selection import case_files, select_cases
from gradwatch.envs.selection import Where, select_environments
from gradwatch.errors import UsageError
from gradwatch.project import Project
from gradwatch.results import store
from gradwatch.results.records import Document
from gradwatch.results.runs import CaseRun
from gradwatch.runner.options import Options
from gradwatch.runner.schedule import Listener, run_cases


@dataclasses.dataclass(frozen=True)
class Destination:
    """Where results go, as each environment finishes."""

    accept: bool = False
    forget: bool = False
    output: Path | None = None

    def check(self, project: Project, baseline: Path) -> None:
        if self.forget and not self.accept:
            raise UsageError("--forget changes the baseline. Add --accept.")
        if self.output and self.output.resolve() == baseline.resolve():
            raise UsageError(
                f"{self.output} holds the baseline. Use --accept, or another --output."
            )
        if self.accept:
            project.require_root("--accept")


def run(
    project: Project,
    selectors: Sequence[str],
    where: Where,
    options: Options,
    destination: Destination,
    listener: Listener,
) -> CaseRun:
    cases = select_cases(project.cases, selectors)
    destination.check(project, project.results)
    for case in cases if destination.accept else ():
        if not case.path.is_relative_to(project.cases):
            raise UsageError(f"--accept records cases in {project.cases}. Move {case.path}.")
    environments = select_environments(project, where, listener.say)
    baselines = store.baselines_for(project, [e.name for e in environments], cases)

    def save(document: Document) -> None:
        listener.finished(document)
        if all(result.verdict == "error" for result in document.cases.values()):
            return
        if destination.output:
            store.write_document(destination.output, document)
        if destination.accept:
            known = case_files(project.cases)
            store.accept(project.results, document, known, forget=destination.forget)

    return CaseRun(run_cases(cases, environments, baselines, options, listener, save), baselines)
