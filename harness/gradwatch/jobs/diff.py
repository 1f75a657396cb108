"""`diff`: what the recorded results say about moving from one release to another."""

from pathlib import Path

from gradwatch.catalog.reader import read_case
from gradwatch.catalog.selection import case_files
from gradwatch.envs.matrix import load_matrix
from gradwatch.envs.selection import choice_names
from gradwatch.errors import UsageError
from gradwatch.project import Project, shipped_project
from gradwatch.results import store
from gradwatch.results.records import RESULTS_FORMAT, Document
from gradwatch.results.sweep import store as sweeps
from gradwatch.results.sweep.changes import Upgrade, changes_between
from gradwatch.results.sweep.records import SweepDocument
from gradwatch.results.upgrade import differences

Side = tuple[Document, SweepDocument | None]


def diff(project: Project, old: str, new: str) -> Upgrade:
    """Each side is a release or a results file."""
    (before, old_sweep), (after, new_sweep) = _side(project, old), _side(project, new)
    paths = case_files(shipped_project().cases) | case_files(project.cases)
    differing = [item.id for item in differences(before, after, {}) if item.id in paths]
    cases = differences(before, after, {i: read_case(paths[i], i) for i in differing})
    findings = changes_between(old_sweep, new_sweep) if old_sweep and new_sweep else []
    return Upgrade(before.environment, after.environment, cases, findings)


def _side(project: Project, text: str) -> Side:
    if text.endswith(".json") or Path(text).is_file():
        if store.is_sweep(Path(text)):
            return _only(sweeps.read_file(Path(text)))
        return store.read_document(Path(text)), None
    if side := _recorded(project, text):
        return side
    name, *others = choice_names(text, load_matrix(project.matrix))
    if others:
        raise UsageError(f"'{text}' names several releases. Give one, such as 2.15.")
    if side := _recorded(project, name):
        return side
    raise UsageError(
        f"No results are recorded for {name}. Make them with "
        f"`gradwatch run --tf {name} --output DIR`, and pass DIR/{name}.json."
    )


def _recorded(project: Project, name: str) -> Side | None:
    sweep = sweeps.read_sweep(project.sweep_results, name)
    if document := store.read_baseline(project.results, name):
        return document, sweep
    return _only(sweep) if sweep else None


def _only(sweep: SweepDocument) -> Side:
    return Document(RESULTS_FORMAT, sweep.environment, {}), sweep
