"""`track`: record what upstream has published since the baseline, and what it changed."""

from gradwatch.catalog.apis.table import read_table
from gradwatch.catalog.selection import case_files, select_cases
from gradwatch.envs.additions import add_release, lacking_releases
from gradwatch.envs.environment import Locked
from gradwatch.envs.matrix import load_matrix
from gradwatch.envs.selection import NIGHTLY, locked_environments
from gradwatch.errors import HarnessError
from gradwatch.jobs.diff import diff
from gradwatch.jobs.sweep import sweep_one, unlisted_additions
from gradwatch.numeric.outcomes import MODES
from gradwatch.project import Project
from gradwatch.results import store
from gradwatch.results.sweep import store as sweeps
from gradwatch.results.tracking import Tracked
from gradwatch.runner.options import Options
from gradwatch.runner.schedule import Listener, run_cases


def track(project: Project, listener: Listener, *, releases: bool, nightly: bool) -> Tracked:
    """One build that fails does not keep the others from being recorded."""
    project.require_root("track")
    if releases:
        project.require_own_matrix("track without --no-releases")
    recorder, tracked = _Recorder(project, listener), Tracked()
    lacking = lacking_releases(load_matrix(project.matrix)) if releases else []
    for wanted in [*map(str, lacking), *([NIGHTLY] if nightly else [])]:
        try:
            name = wanted if wanted == NIGHTLY else add_release(project, wanted, listener.say).name
            recorder.record(name, tracked)
        except HarnessError as error:
            tracked.failures.append(f"{wanted}: {error}")
    return tracked


class _Recorder:
    def __init__(self, project: Project, listener: Listener) -> None:
        self._project, self._listener = project, listener
        self._options = Options(ephemeral=True, package=project.package)
        self._table = read_table(project.sweep)
        has_cases = case_files(project.cases) or not self._table
        self._cases = select_cases(project.cases) if has_cases else []

    def record(self, name: str, tracked: Tracked) -> None:
        project, environment = self._project, self._environment(name)
        if self._cases:
            tracked.doubtful[name] = self._record_cases(environment)
        if self._table:
            how = self._options, self._listener
            document, _ = sweep_one(project, self._table, MODES, environment, *how)
            sweeps.accept(project.sweep_results, document, self._table, is_whole=True)
        tracked.recorded.append(name)
        recorded = store.read_releases(project.results) or sweeps.read_releases(
            project.sweep_results
        )
        names = [document.name for document in recorded]
        for old in [other for other in names[: names.index(name)] if other != NIGHTLY][-1:]:
            tracked.upgrades.append(diff(project, old, name))
            if any(api.startswith("tf.") for api in self._table):
                tracked.unlisted[name] = unlisted_additions(
                    self._table, self._environment(old), environment, self._options, self._listener
                )

    def _environment(self, name: str) -> Locked:
        return locked_environments(self._project, name, [], self._listener.say)[0]

    def _record_cases(self, environment: Locked) -> list[str]:
        """Returns those that need a look."""
        baselines = store.baselines_for(self._project, [environment.name], self._cases)
        (document,) = run_cases(
            self._cases, [environment], baselines, self._options, self._listener
        )
        for result in document.cases.values():
            if result.verdict == "error":
                raise HarnessError(result.reason)
        store.accept(self._project.results, document, document.cases, forget=False)
        return [i for i, r in document.cases.items() if r.verdict in ("unexplained", "flaky")]
