"""`diff`: what the recorded results say about moving from one release to another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gradwatch.host.catalog.reader import read_case
from gradwatch.host.catalog.selection import case_files
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import choice_names, split_profile
from gradwatch.host.errors import UsageError
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results import store
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.history import SKIPPED_VERDICTS
from gradwatch.host.results.records import RESULTS_FORMAT, Document, EnvironmentInfo
from gradwatch.host.results.sweep import store as sweeps
from gradwatch.host.results.sweep.changes import Upgrade, changes_between, in_order
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.results.upgrade import CaseChange, differences, rank_of

Side = tuple[Document, SweepDocument | None]


def diff(project: Project, old: str, new: str, profile: str | None = None) -> Upgrade:
    """Each side is a release or a results file. A team's results come with the shipped ones."""
    shipped = shipped_project()
    if project.results == shipped.results or _is_file(old) or _is_file(new):
        return own_diff(project, old, new, profile)
    try:
        own = own_diff(project, old, new, profile)
    except UsageError as error:
        try:
            return own_diff(shipped, _as_shipped(project, old), _as_shipped(project, new), profile)
        except UsageError:
            raise error from None
    try:
        known = own_diff(shipped, _series(own.old), _series(own.new))
    except UsageError:
        return own
    taken, apis = case_files(project.cases), {change.item.api for change in own.findings}
    cases = [*own.cases, *(each for each in known.cases if each.id not in taken)]
    findings = [*own.findings, *(each for each in known.findings if each.item.api not in apis)]
    return Upgrade(own.old, own.new, sorted(cases, key=rank_of), in_order(findings), deciding=own)


def own_diff(project: Project, old: str, new: str, profile: str | None = None) -> Upgrade:
    """A `profile` is taken on each side that was recorded under it."""
    (before, old_sweep), (after, new_sweep) = (_side(project, t, profile) for t in (old, new))
    if profile and profile not in (before.environment.profile, after.environment.profile):
        raise UsageError(f"Neither side is recorded with {profile}. Record one with --profile.")
    paths = case_files(shipped_project().cases) | case_files(project.cases)
    differing = [item.id for item in differences(before, after, {}) if item.id in paths]
    cases = differences(before, after, {i: read_case(paths[i], i) for i in differing})
    profiles = sorted(Archive.of(project).profiles, key=lambda document: document.name)
    others = [d for side in (before, after) for d in profiles if d.environment.release == side.name]
    others = [doc for doc in others if doc.name not in (before.name, after.name)]
    cases = [_with_profiles(each, others, before.name) for each in cases]
    findings = changes_between(old_sweep, new_sweep) if old_sweep and new_sweep else []
    return Upgrade(before.environment, after.environment, cases, findings)


def _with_profiles(item: CaseChange, others: Sequence[Document], old: str) -> CaseChange:
    verdicts = {}
    for document in (each for each in others if item.id in each.cases):
        plain = item.before if document.environment.release == old else item.after
        verdict = document.cases[item.id].verdict
        if verdict not in (plain.verdict, *SKIPPED_VERDICTS):
            verdicts[document.name] = verdict
    return replace(item, in_profiles=verdicts)


def _is_file(text: str) -> bool:
    return text.endswith(".json") or Path(text).is_file()


def _series(info: EnvironmentInfo) -> str:
    release = info.release if info.release == "nightly" else info.series()
    return f"{release}+{info.profile}" if info.profile else release


def _as_shipped(project: Project, text: str) -> str:
    """A team may have names of its own for the releases."""
    entry = load_matrix(project.matrix).named(text) if project.matrix.exists() else None
    return f"{entry.tensorflow.major}.{entry.tensorflow.minor}" if entry else text


def _side(project: Project, text: str, profile: str | None) -> Side:
    if _is_file(text):
        if store.is_sweep(Path(text)):
            return _only(sweeps.read_file(Path(text)))
        return store.read_document(Path(text)), None
    name = text
    if not _recorded(project, text):
        release, own = split_profile(text)
        name, *others = choice_names(release, load_matrix(project.matrix))
        if others:
            raise UsageError(f"'{text}' names several releases. Give one, such as 2.15.")
        if own not in ("", "default"):
            name += f"+{own}"
    if side := (profile and _recorded(project, f"{name}+{profile}")) or _recorded(project, name):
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
