"""`search`: the cases and the sweep's findings for a user's words."""

from collections.abc import Sequence
from typing import NamedTuple

from gradwatch.host.catalog.selection import case_files
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import recorded_names
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results.history import split_nightly
from gradwatch.host.results.records import CaseResult, Document
from gradwatch.host.results.story import Records, Story, records_of
from gradwatch.host.results.sweep.items import Item, items_of
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.search import ranking
from gradwatch.host.search.index import build_index
from gradwatch.host.search.symptoms import Symptom


class CaseHit(NamedTuple):
    """`result` is from the newest of the chosen releases that it affects."""

    story: Story
    result: CaseResult | None


class ApiHit(NamedTuple):
    api: str
    release: str
    items: list[Item]


class Hits(NamedTuple):
    cases: list[CaseHit]
    apis: list[ApiHit]
    symptoms: list[Symptom]


def search(project: Project, query: str, tf: str | None, profile: str | None) -> Hits:
    """A team's own cases come first. The user's message may be worded as on any release."""
    shipped = shipped_project()
    has_own = project.cases != shipped.cases and case_files(project.cases)
    hits = Hits([], [], [])
    for catalogue in [project, shipped] if has_own else [shipped]:
        everywhere = records_of(catalogue)
        records = everywhere.under(profile)
        chosen = _chosen(records.documents, tf)
        sweep = _newest_sweep(records, chosen)
        index = build_index(records.cases, everywhere.documents, sweep.apis if sweep else {})
        found, cases = ranking.search(index, query), {case.id: case for case in records.cases}
        taken = {hit.story.case.id for hit in hits.cases}
        for case_id in (each for each in found.cases if each not in taken):
            result = _affected(case_id, chosen)
            if result or tf is None:
                hits.cases.append(CaseHit(Story(cases[case_id], records), result))
        for api in found.apis if sweep else ():
            assert sweep is not None
            hits.apis.append(ApiHit(api, sweep.name, items_of(api, sweep.apis[api])))
        hits.symptoms[:] = found.symptoms
    return hits


def _chosen(documents: Sequence[Document], tf: str | None) -> Sequence[Document]:
    if tf is None:
        return documents
    recorded = [document.environment.release for document in documents]
    names = recorded_names(tf, load_matrix(shipped_project().matrix), recorded)
    return [document for document in documents if document.environment.release in names]


def _newest_sweep(records: Records, chosen: Sequence[Document]) -> SweepDocument | None:
    releases = split_nightly(chosen)[0]
    return records.sweep(releases[-1].name) if releases else None


def _affected(case_id: str, documents: Sequence[Document]) -> CaseResult | None:
    results = (document.cases.get(case_id) for document in reversed(documents))
    return next((result for result in results if result and result.verdict == "affected"), None)
