"""`track`: record what upstream has published since the baseline, and what it changed."""

from contextlib import closing
from dataclasses import replace

from packaging.version import Version

from gradwatch.host.catalog.apis.table import read_table
from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import case_files, select_cases
from gradwatch.host.envs.additions import add_release, lacking_releases
from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.matrix import Pinned, load_matrix
from gradwatch.host.envs.platforms import this_platform
from gradwatch.host.envs.selection import NIGHTLY, applies_to, known_profiles, locked_environments
from gradwatch.host.errors import HarnessError
from gradwatch.host.jobs.diff import own_diff
from gradwatch.host.jobs.sweep import sweep_one, unlisted_additions
from gradwatch.host.jobs.upstream import refresh_states
from gradwatch.host.project import Project
from gradwatch.host.results import store
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.records import CaseResult, Document, EnvironmentInfo
from gradwatch.host.results.sweep import store as sweeps
from gradwatch.host.results.tracking import Tracked
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.schedule import Listener, run_cases
from gradwatch.host.runner.target import Target
from gradwatch.shared.numeric.outcomes import MODES


def track(
    project: Project, listener: Listener, *, releases: bool, nightly: bool, upstream: bool = True
) -> Tracked:
    """One build that fails does not keep the others from being recorded, and is tried next time."""
    project.require_root("track")
    if releases:
        project.require_own_matrix("track without --no-releases")
    recorder, tracked = _Recorder(project, listener), Tracked()
    matrix = load_matrix(project.matrix)
    unfinished = [entry.name for entry in matrix.entries if releases and recorder.lacks(entry)]
    lacking = lacking_releases(matrix) if releases else []
    for wanted in [*unfinished, *map(str, lacking), *([NIGHTLY] if nightly else [])]:
        try:
            is_new = wanted != NIGHTLY and wanted not in unfinished
            name = add_release(project, wanted, listener.say).name if is_new else wanted
            recorder.record(name, tracked)
        except HarnessError as error:
            tracked.failures.append(f"{wanted}: {error}")
    if upstream:
        tracked.reports_read, tracked.unread_because = refresh_states(project, recorder.cases)
    return tracked


class _Recorder:
    def __init__(self, project: Project, listener: Listener) -> None:
        self._project, self._listener = project, listener
        self._options = Options(ephemeral=True, package=project.package)
        self._table = read_table(project.sweep)
        has_cases = case_files(project.cases) or not self._table
        self.cases = select_cases(project.cases) if has_cases else []
        self._swept = sweeps.sweeps_in(project.sweep_results).releases
        # A new release is recorded in each profile that the project already has results in.
        self._profiles = {d.environment.profile for d in Archive.of(project).profiles}

    def lacks(self, entry: Pinned) -> bool:
        """A release whose recording failed is in the matrix, without some of its results."""
        if not entry.exists_on(this_platform()):
            return False
        plain = self._environment(entry.name)
        names = [each.name for each in (plain, *self._in_profiles(plain)) if self.cases]
        if not all(store.results_path(self._project.results, name).exists() for name in names):
            return True
        swept = [Version(doc.environment.packages["tensorflow"]) for doc in self._swept]
        is_due = bool(self._table and swept) and min(swept) < entry.tensorflow
        return is_due and sweeps.read_sweep(self._project.sweep_results, plain.name) is None

    def record(self, name: str, tracked: Tracked) -> None:
        project, environment = self._project, self._environment(name)
        with closing(Target(environment, Options(ephemeral=True), self._listener.say)) as build:
            build.open()
            if self.cases:
                for each in (environment, *self._in_profiles(environment)):
                    tracked.doubtful[each.name] = self._record_cases(each, build.info)
            if self._table:
                how = self._options, self._listener
                document, _ = sweep_one(project, self._table, MODES, environment, *how)
                sweeps.accept(project.sweep_results, document, self._table, is_whole=True)
            tracked.recorded.append(environment.name)
            if old := self._release_before(build.info):
                tracked.upgrades.append(own_diff(project, old, environment.name))
                if any(api.startswith("tf.") for api in self._table):
                    sides = self._environment(old), environment
                    how = self._options, self._listener
                    tracked.unlisted[name] = unlisted_additions(self._table, *sides, *how)

    def _environment(self, name: str) -> Locked:
        return locked_environments(self._project, name, [], self._listener.say)[0]

    def _in_profiles(self, environment: Locked) -> list[Locked]:
        profiles = (p for p in known_profiles(self._project).values() if p.name in self._profiles)
        usable = (p for p in profiles if applies_to(p, environment))
        is_release = environment.entry.name != NIGHTLY
        return [replace(environment, profile=profile) for profile in usable if is_release]

    def _release_before(self, info: EnvironmentInfo) -> str | None:
        recorded = Archive.of(self._project).documents or self._swept
        own = Version(info.packages["tensorflow"])
        older = (d for d in recorded if Version(d.environment.packages["tensorflow"]) < own)
        return next(reversed([doc.name for doc in older if doc.name != NIGHTLY]), None)

    def _record_cases(self, environment: Locked, info: EnvironmentInfo) -> list[str]:
        """What is news is confirmed in fresh interpreters. Returns the cases that need a look."""
        name, old = environment.name, self._release_before(info)
        earlier = [name, f"{old}+{environment.profile_name}", old or name]
        baseline = next(
            iter(store.baselines_for(self._project, earlier, self.cases).values()), None
        )
        unseen = {
            c.id for c in self.cases if not baseline or _has_news(c, baseline.cases.get(c.id))
        }
        results: dict[str, CaseResult] = {}
        for is_unseen in (False, True):
            cases = [case for case in self.cases if (case.id in unseen) == is_unseen]
            options = replace(self._options, isolation="spawn") if is_unseen else self._options
            baselines = {name: baseline} if baseline else {}
            if cases:
                (document,) = run_cases(cases, [environment], baselines, options, self._listener)
                results |= document.cases
        for result in results.values():
            if result.verdict == "error":
                raise HarnessError(result.reason)
        whole = Document(document.format, document.environment, results)
        store.accept(self._project.results, whole, results, forget=False)
        return [i for i, r in results.items() if r.verdict in ("unexplained", "flaky")]


def _has_news(case: Case, earlier: CaseResult | None) -> bool:
    """With no earlier result to differ from, what a fork gives would go unconfirmed."""
    return earlier is None or any(variant.name not in earlier.variants for variant in case.variants)
