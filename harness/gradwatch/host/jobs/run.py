"""`run`: measure cases, and compare them with the baseline."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import case_files, select_cases
from gradwatch.host.envs.locks import pins
from gradwatch.host.envs.selection import Where, select_environments
from gradwatch.host.errors import UsageError
from gradwatch.host.files import read_text
from gradwatch.host.packages import MODULES, by_library, library_of
from gradwatch.host.project import Project
from gradwatch.host.results import store
from gradwatch.host.results.records import Document
from gradwatch.host.results.runs import CaseRun
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.schedule import ProgressListener, run_cases
from gradwatch.host.runner.target import as_measured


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
    listener: ProgressListener,
) -> CaseRun:
    cases = select_cases(project.cases, selectors)
    destination.check(project, project.results)
    for case in cases:
        if destination.accept and not case.path.is_relative_to(project.cases):
            raise UsageError(f"--accept records cases in {project.cases}. Move {case.path}.")
    environments = as_measured(select_environments(project, where, listener.say), listener.say)
    baselines = store.baselines_for(project, [e.name for e in environments], cases)

    def save(document: Document) -> None:
        is_measured = any(result.verdict != "error" for result in document.cases.values())
        if destination.output and is_measured:
            store.add_to_output(destination.output, document)
        if destination.accept and is_measured:
            known = case_files(project.cases)
            store.accept(project.results, document, known, forget=destination.forget)
        listener.finished(document)

    documents = run_cases(cases, environments, baselines, options, listener, save)
    for notice in _never_run(project, cases, documents):
        listener.say(notice)
    recorded = store.results_in(project.results)
    return CaseRun(documents, baselines, lambda: recorded.releases)


def _never_run(
    project: Project, cases: Sequence[Case], documents: Sequence[Document]
) -> Iterator[str]:
    """Warn of each case that needs a package which no environment has, and so can never run."""
    held = {"python", *MODULES, *(name for doc in documents for name in doc.environment.packages)}
    for case in cases:
        for name in sorted({*map(library_of, case.dependencies)} - held):
            locks = (read_text(path) for path in project.locks.glob("*.txt"))
            is_skipped = all(doc.cases[case.id].verdict == "unsupported" for doc in documents)
            if is_skipped and not any(name in by_library(pins(lock)) for lock in locks):
                yield (
                    f"warning: {case.id} never runs: no environment has '{name}'. "
                    "Check its spelling, or add it to the matrix or with --with."
                )
