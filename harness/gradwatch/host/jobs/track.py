"""`track`: record what upstream has published since the baseline, and what it changed."""

import functools
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace

from packaging.version import Version

from gradwatch.host.catalog.apis.table import read_table
from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import case_files, select_cases
from gradwatch.host.envs.additions import (
    add_pair,
    add_release,
    complete_release,
    lacking_pairs,
    lacking_releases,
)
from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.locks import pins
from gradwatch.host.envs.matrix import Pinned, load_matrix
from gradwatch.host.envs.platforms import this_platform
from gradwatch.host.envs.selection import NIGHTLY, applies_to, known_profiles, locked_environments
from gradwatch.host.errors import HarnessError
from gradwatch.host.jobs import environments
from gradwatch.host.jobs.diff import own_diff
from gradwatch.host.jobs.sweep import sweep_one, unlisted_additions
from gradwatch.host.jobs.upstream import refresh_states
from gradwatch.host.packages import KERAS_NIGHTLY, MODULES, by_library
from gradwatch.host.project import Project
from gradwatch.host.results import store
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.records import CaseResult, Document, EnvironmentInfo
from gradwatch.host.results.sweep import store as sweeps
from gradwatch.host.results.sweep.by_keras import PAIR_MODE
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.results.tracking import Tracked
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.schedule import ProgressListener, run_cases
from gradwatch.host.runner.target import Target
from gradwatch.shared.numeric.sweep_grid import MODES


def track(
    project: Project,
    listener: ProgressListener,
    save: Callable[[Tracked], None],
    *,
    releases: bool,
    nightly: bool,
    upstream: bool = True,
) -> Tracked:
    """Record what is new. A build that fails does not hold back the others, and is tried next time.

    Args:
        save: Called before each recording and at the end, so that a job which is stopped keeps
            what it has finished.
    """
    project.require_root("track")
    if releases:
        project.require_own_matrix("track without --no-releases")
    recorder, tracked = _Recorder(project, listener), Tracked()
    if upstream:
        tracked.reports_read, tracked.unread_because = refresh_states(project, recorder.cases)

    def attempt(label: str, step: Callable[[], object]) -> None:
        try:
            step()
        except HarnessError as error:
            tracked.failures.append(f"{label}: {error}")

    def record_each(steps: Mapping[str, Callable[[], str]]) -> None:
        """Each step adds an environment to the matrix if need be, and returns its name."""
        tracked.pending = list(steps)
        for label, prepare in steps.items():
            save(tracked)
            attempt(label, lambda: recorder.record(prepare(), tracked))  # noqa: B023
            tracked.pending.remove(label)

    if releases:
        for entry in load_matrix(project.matrix).entries:
            attempt(entry.name, functools.partial(complete_release, project, entry, listener.say))
        record_each(_release_steps(project, recorder, listener.say))
        attempt("pairs", lambda: record_each(_pair_steps(project, recorder, listener.say)))
    if nightly:
        matrix = load_matrix(project.matrix)
        names = [NIGHTLY, f"{matrix.names[-1]}+{KERAS_NIGHTLY}"] if matrix.pairs else [NIGHTLY]
        record_each({name: functools.partial(str, name) for name in names})
    save(tracked)
    return tracked


def _release_steps(
    project: Project, recorder: "_Recorder", say: Say
) -> dict[str, Callable[[], str]]:
    def add(version: str) -> str:
        return add_release(project, version, say).name

    matrix = load_matrix(project.matrix)
    steps = {e.name: functools.partial(str, e.name) for e in matrix.entries if recorder.lacks(e)}
    return steps | {v: functools.partial(add, v) for v in map(str, lacking_releases(matrix))}


def _pair_steps(project: Project, recorder: "_Recorder", say: Say) -> dict[str, Callable[[], str]]:
    def add(release: Pinned, keras: Version) -> str:
        return add_pair(project, release, keras, say).name

    matrix = load_matrix(project.matrix)
    if matrix.pairs:
        # The lock of a pair is stale once its release has been completed.
        list(environments.lock(project, "", (), say))
    steps = {p.name: functools.partial(str, p.name) for p in matrix.pairs if recorder.lacks(p)}
    return steps | {
        f"{release.name}+keras=={keras}": functools.partial(add, release, keras)
        for release, keras in lacking_pairs(matrix)
    }


class _Recorder:
    def __init__(self, project: Project, listener: ProgressListener) -> None:
        self._project, self._listener = project, listener
        self._options = Options(ephemeral=True, package=project.package)
        self._table = read_table(project.sweep)
        self._keras_table = {api: c for api, c in self._table.items() if api.startswith("keras.")}
        has_cases = case_files(project.cases) or not self._table
        self.cases = select_cases(project.cases) if has_cases else []
        self._archive = Archive.of(project)
        self._swept = self._archive.sweeps.releases
        # A new release is recorded in each profile that the project already has results in.
        self._profiles = {document.environment.profile for document in self._archive.profiles}

    def lacks(self, entry: Pinned) -> bool:
        """Say whether some of an entry's results are missing, or lack a library of its lock."""
        if not entry.exists_on(this_platform()):
            return False
        plain = self._environment(entry.name)
        needed = {*by_library(pins(plain.lock))} & {*MODULES}
        records: list[Document | SweepDocument | None] = []
        if self.cases:
            names = (each.name for each in (plain, *self._in_profiles(plain)))
            records += [store.read_baseline(self._project.results, name) for name in names]
        table = self._table if entry.name == entry.release else self._keras_table
        if table and any(doc.environment.version() <= entry.tensorflow for doc in self._swept):
            records.append(sweeps.read_sweep(self._project.sweep_results, plain.name))
        return not all(record and needed <= {*record.environment.packages} for record in records)

    def record(self, name: str, tracked: Tracked) -> None:
        project, environment = self._project, self._environment(name)
        is_pair = environment.entry.name != environment.entry.release
        table, modes = (self._keras_table, [PAIR_MODE]) if is_pair else (self._table, MODES)
        how = self._options, self._listener
        with closing(Target(environment, Options(ephemeral=True), self._listener.say)) as build:
            build.open()
            old = self._pair_before(build.info) if is_pair else self._release_before(build.info)
            if self.cases:
                for each in (environment, *self._in_profiles(environment)):
                    tracked.doubtful[each.name] = self._record_cases(each, old)
            if table:
                document, _ = sweep_one(project, table, modes, environment, *how)
                sweeps.accept(project.sweep_results, document, table, is_whole=True)
            tracked.recorded.append(environment.name)
            if old and (self.cases or table):
                tracked.upgrades.append(own_diff(project, old, environment.name))
                if any(api.startswith("keras." if is_pair else "tf.") for api in table):
                    sides = self._environment(old), environment
                    tracked.unlisted[name] = unlisted_additions(self._table, *sides, *how)

    def _environment(self, name: str) -> Locked:
        return locked_environments(self._project, name, [], self._listener.say)[0]

    def _in_profiles(self, environment: Locked) -> list[Locked]:
        profiles = (p for p in known_profiles(self._project).values() if p.name in self._profiles)
        usable = (p for p in profiles if applies_to(p, environment) and not p.wants_gpu)
        is_release = environment.entry.name == environment.entry.release != NIGHTLY
        return [replace(environment, profile=profile) for profile in usable if is_release]

    def _release_before(self, info: EnvironmentInfo) -> str | None:
        recorded = Archive.of(self._project).documents or self._swept
        own = Version(info.packages["tensorflow"])
        older = (d for d in recorded if Version(d.environment.packages["tensorflow"]) < own)
        return next(reversed([doc.name for doc in older if doc.name != NIGHTLY]), None)

    def _pair_before(self, info: EnvironmentInfo) -> str | None:
        """Name the record of the same release with the Keras before this one, or its own pin."""
        archive, release = Archive.of(self._project), info.name.partition("+")[0]
        records = archive.results.with_keras_3 or archive.sweeps.with_keras_3
        own = [doc.environment for doc in records if doc.name.partition("+")[0] == release]
        older = [each.name for each in own if each.version("keras") < info.version("keras")]
        return older[-1] if older else release if archive.environment_named(release) else None

    def _record_cases(self, environment: Locked, old: str | None) -> list[str]:
        """Confirm what differs from `old` in fresh interpreters. Return the doubtful cases."""
        name = environment.name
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
    """Say whether a variant has no earlier result, so that a fork's would go unconfirmed."""
    return earlier is None or any(variant.name not in earlier.variants for variant in case.variants)
