"""`search`: the cases and the sweep's findings for a user's words."""

from collections.abc import Sequence
from typing import NamedTuple

from gradwatch.host.catalog.selection import case_files
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import recorded_names
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.case_history import CaseHistory
from gradwatch.host.results.history import split_nightly
from gradwatch.host.results.records import CaseResult, Document
from gradwatch.host.results.sweep.items import Item, items_of
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.search import ranking
from gradwatch.host.search.index import build_index
from gradwatch.host.search.symptoms import SymptomQuery


class CaseHit(NamedTuple):
    """`result` is from the newest of the chosen releases that it affects."""

    history: CaseHistory
    result: CaseResult | None


class ApiHit(NamedTuple):
    api: str
    release: str
    items: list[Item]


class Hits(NamedTuple):
    cases: list[CaseHit]
    apis: list[ApiHit]
    symptoms: list[SymptomQuery]


def search(project: Project, query: str, tf: str | None, profile: str | None) -> Hits:
    """Search a team's own cases first. A message matches as any release has worded it."""
    shipped = shipped_project()
    has_own = project.cases != shipped.cases and case_files(project.cases)
    hits = Hits([], [], [])
    for catalogue in [project, shipped] if has_own else [shipped]:
        everywhere = Archive.of(catalogue)
        archive = everywhere.under(profile)
        chosen = _chosen(archive.documents, tf)
        sweep = _newest_sweep(archive, chosen)
        index = build_index(archive.cases, everywhere.documents, sweep.apis if sweep else {})
        found, cases = ranking.search(index, query), {case.id: case for case in archive.cases}
        taken = {hit.history.case.id for hit in hits.cases}
        for case_id in (each for each in found.cases if each not in taken):
            result = _affected(case_id, chosen)
            if result or tf is None:
                hits.cases.append(CaseHit(CaseHistory(cases[case_id], archive), result))
        if sweep:
            hits.apis.extend(ApiHit(a, sweep.name, items_of(a, sweep.apis[a])) for a in found.apis)
        hits.symptoms[:] = found.symptoms
    return hits


def _chosen(documents: Sequence[Document], tf: str | None) -> Sequence[Document]:
    if tf is None:
        return documents
    recorded = [document.environment.release for document in documents]
    names = recorded_names(tf, load_matrix(shipped_project().matrix), recorded)
    return [document for document in documents if document.environment.release in names]


def _newest_sweep(archive: Archive, chosen: Sequence[Document]) -> SweepDocument | None:
    releases = split_nightly(chosen)[0]
    return archive.sweep_beside(releases[-1]) if releases else None


def _affected(case_id: str, documents: Sequence[Document]) -> CaseResult | None:
    results = (document.cases.get(case_id) for document in reversed(documents))
    return next((result for result in results if result and result.verdict == "affected"), None)
