"""`search`: the cases and the sweep's findings for a user's words."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import Version

from gradwatch.host.catalog.selection import case_files
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import NIGHTLY
from gradwatch.host.jobs.named import NamedEnvironment, named_environments
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results.archive import Answer, Archive
from gradwatch.host.results.case_history import CaseHistory
from gradwatch.host.results.records import CaseResult, EnvironmentInfo
from gradwatch.host.results.sweep.items import Item, items_of
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.search import ranking
from gradwatch.host.search.index import build_index
from gradwatch.host.search.symptoms import SymptomQuery


class CaseHit(NamedTuple):
    """`answer` is from `environment`, the newest of the chosen ones that the case affects.

    If the records do not tell whether it affects a chosen pair, `environment` has no answer.
    """

    history: CaseHistory
    environment: str | None = None
    answer: Answer[CaseResult] | None = None


class ApiHit(NamedTuple):
    api: str
    release: str
    items: list[Item]
    inferred_from: str | None = None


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
        archive = Archive.of(catalogue)
        shown = archive.under(profile)
        if tf is None:
            chosen = [NamedEnvironment(d.name, d.environment, True, False) for d in shown.documents]
        else:
            chosen = named_environments(archive, load_matrix(shipped.matrix), tf, profile)
        newest = _newest(chosen)
        sweep = _sweep_of(archive, newest) if newest else None
        index = build_index(archive.cases, archive.documents, sweep.apis if sweep else {})
        found, cases = ranking.search(index, query), {case.id: case for case in archive.cases}
        taken = {hit.history.case.id for hit in hits.cases}
        for case_id in (each for each in found.cases if each not in taken):
            hit = _hit(archive, CaseHistory(cases[case_id], shown), chosen)
            if hit.environment or tf is None:
                hits.cases.append(hit)
        if newest and sweep:
            for api in found.apis:
                answer = archive.api_for(newest, api)
                source = answer.inferred_from if answer else None
                hits.apis.append(ApiHit(api, sweep.name, items_of(api, sweep.apis[api]), source))
        hits.symptoms[:] = found.symptoms
    return hits


def _newest(chosen: Sequence[NamedEnvironment]) -> EnvironmentInfo | None:
    known = [each.info for each in chosen if each.info]
    return max(
        known, key=lambda i: (i.name != NIGHTLY, i.version(), i.version("keras")), default=None
    )


def _sweep_of(archive: Archive, info: EnvironmentInfo) -> SweepDocument | None:
    """A team's archive gives only its own sweeps, since the shipped ones are searched after it."""
    return dataclasses.replace(archive, shipped=None).sweep_for(info)


def _hit(archive: Archive, history: CaseHistory, chosen: Sequence[NamedEnvironment]) -> CaseHit:
    hit = CaseHit(history)
    for named in sorted(
        chosen, key=lambda each: each.info.version() if each.info else Version("0")
    ):
        answer = archive.case_for(named.info, history.case) if named.info else None
        if answer and answer.result.verdict == "affected":
            hit = CaseHit(history, named.name, answer)
        elif answer is None and named.moves_keras and hit.answer is None:
            hit = CaseHit(history, named.name)
    return hit
