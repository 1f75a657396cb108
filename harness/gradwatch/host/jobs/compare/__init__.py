"""`compare`: train a script on one side, and then in step with that on another."""

import dataclasses
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gradwatch.host.catalog.plain_script import Script
from gradwatch.host.envs.environment import Environment
from gradwatch.host.envs.home import Say
from gradwatch.host.errors import HarnessError, UsageError
from gradwatch.host.files import digest
from gradwatch.host.jobs.compare import endings, graphs
from gradwatch.host.jobs.compare.links import Knowledge
from gradwatch.host.project import Project
from gradwatch.host.results import snapshots
from gradwatch.host.results.comparison import Comparison
from gradwatch.host.results.script_runs import Departure, InGraphs, ScriptRun
from gradwatch.host.results.snapshots import Saved, SavedScript
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.scripts import ScriptOptions, run_script
from gradwatch.shared.protocol.messages import Compared, Comparing, FirstGradient, ScriptReport

DEFAULT_STEPS = 3


@dataclass(frozen=True)
class Job:
    project: Project
    script: Script
    how: ScriptOptions
    options: Options
    rtol: float | None
    say: Say

    def compare(self, old: Environment, new: Environment) -> Comparison:
        names = (old.name, new.name) if old.name != new.name else ("the first", "the second")
        with tempfile.TemporaryDirectory(prefix="gradwatch-compare-") as folder:
            saved, report = self._record(old, Path(folder))
            comparison, own = self._follow(saved, Path(folder), new, names)
        if _needs_graphs(comparison, report.may_differ_in_graphs or own.may_differ_in_graphs):
            has_draws = _has_draws(report) or _has_draws(own)
            sides = self._in_graphs(old, has_draws), self._in_graphs(new, has_draws)
            self._add_graphs(comparison, sides, by_line=True)
        return comparison

    def save(self, side: Environment, folder: Path) -> Saved:
        with snapshots.partial_snapshot(folder) as partial:
            saved, report = self._record(side, partial)
            _refuse_to_save(saved.run)
            if report.may_differ_in_graphs:
                in_graphs = self._in_graphs(side, _has_draws(report))
                _refuse_to_save(in_graphs.run)
                saved = replace(saved, in_graphs=in_graphs.without_places())
            snapshots.complete(folder, partial, saved)
        return saved

    def against(self, folder: Path, new: Environment) -> Comparison:
        saved, script = snapshots.read_snapshot(folder), self._identity
        if script.name != saved.script.name and script.digest != saved.script.digest:
            raise _different_script(folder, f"it was saved from {saved.script.name}")
        if self.how.steps and self.how.steps > saved.steps:
            raise UsageError(
                f"The snapshot in {folder} has {saved.steps} steps. "
                f"Save it again with --steps {self.how.steps}."
            )
        job = dataclasses.replace(
            self, how=dataclasses.replace(self.how, steps=self.how.steps or saved.steps)
        )
        name = saved.run.environment.name
        names = (name, new.name) if name != new.name else ("the snapshot", "this run")
        comparison, report = job._follow(saved, folder.resolve() / saved.data_folder, new, names)
        compared = report.compared or Compared()
        if compared.variables and not compared.matched and script.digest != saved.script.digest:
            raise _different_script(folder, "it has none of this script's weights")
        if script.arguments != saved.script.arguments:
            given = " ".join(saved.script.arguments) or "none"
            comparison.remarks.append(f"the snapshot was saved with other arguments: {given}")
        if _needs_graphs(comparison, saved.in_graphs is not None or report.may_differ_in_graphs):
            own, stored = job._in_graphs(new, _has_draws(report)), saved.in_graphs
            if stored is None:
                # It had no graph in doubt, and trains as this side does eagerly.
                eagerly, _ = job._plain_run(new, is_eager=True)
                stored = InGraphs(eagerly, [Departure(None, None, 0.0)])
            job._add_graphs(comparison, (stored, own), by_line=False)
        return comparison

    @property
    def _steps(self) -> int:
        return self.how.steps or DEFAULT_STEPS

    @property
    def _identity(self) -> SavedScript:
        script = self.script
        text = digest(script.module or "", *(cell.source for cell in script.cells))
        return SavedScript(script.module or script.path.name, text, list(self.how.arguments))

    def _record(self, side: Environment, folder: Path) -> tuple[Saved, ScriptReport]:
        how = self._observed("save", Comparing(str(folder)))
        run, report = self._run(side, how)
        return Saved(self._identity, self._steps, self._portable(run)), report

    def _follow(
        self, saved: Saved, folder: Path, side: Environment, names: tuple[str, str]
    ) -> tuple[Comparison, ScriptReport]:
        old = saved.run
        if not (folder / "log.json").exists():
            # It never reached TensorFlow, or died. The other side can still do better.
            with tempfile.TemporaryDirectory(prefix="gradwatch-compare-") as unused:
                run, report = self._run(side, self._observed("save", Comparing(unused)))
        else:
            is_same = self._identity.digest == saved.script.digest
            comparing = Comparing(str(folder), names, self.rtol, is_same)
            run, report = self._run(side, self._observed("follow", comparing))
        compared = report.compared or Compared()
        comparison = Comparison(
            old.environment,
            run.environment,
            names,
            steps=min(old.steps, run.steps),
            variables=compared.matched,
            differences=list(compared.differences),
            remarks=list(report.remarks),
            obstacle=compared.obstacle,
            ran_functions_eagerly=report.ran_functions_eagerly,
            output=run.output,
        )
        endings.account_for(comparison, self._located(old), run)
        knowledge = Knowledge(self.project, comparison)
        knowledge.link()
        comparison.known_faults = knowledge.faults_touching(report.uses, compared.parts)
        return comparison, report

    def _in_graphs(self, side: Environment, has_draws: bool) -> InGraphs:
        """A graph's random draws cannot be controlled, so with any, its numbers prove nothing."""
        self.say(f"{side.name}: its graphs may behave otherwise than eagerly. Running as written.")
        run, first = self._plain_run(side, is_eager=False)
        if has_draws or not first:
            return InGraphs(run, [])
        return InGraphs(run, graphs.departures(first, self._plain_run(side, is_eager=True)[1]))

    def _plain_run(
        self, side: Environment, *, is_eager: bool
    ) -> tuple[ScriptRun, Sequence[FirstGradient]]:
        how = self._observed("as_written", Comparing("", is_eager=is_eager))
        run, report = self._run(side, how)
        return run, (report.compared or Compared()).first

    def _add_graphs(self, comparison: Comparison, sides: graphs.Sides, *, by_line: bool) -> None:
        graphs.account_for(comparison, sides, self.rtol, by_line=by_line)
        comparison.remarks.append(
            "it loops or branches on tensors, or uses XLA; those graphs were run as written, "
            "which shows only errors and gross faults"
        )
        Knowledge(self.project, comparison).link()

    def _observed(self, observer: str, comparing: Comparing) -> ScriptOptions:
        settings = {"observer": observer, "comparing": comparing, "requires": ("tensorflow>=2.1",)}
        return dataclasses.replace(self.how, steps=self._steps, **settings)  # type: ignore[arg-type]

    def _run(self, side: Environment, how: ScriptOptions) -> tuple[ScriptRun, ScriptReport]:
        run, report = run_script(self.script, side, self.options, how, self.say)
        if run.ending == "unsupported":
            raise UsageError(
                f"Cannot compare on {side.name}, which is {run.detail}. Choose another."
            )
        if report.compared and report.compared.failure:
            raise HarnessError(
                f"Could not compare on {side.name}: {report.compared.failure[:300]}. "
                "Check the space in the temporary folder; if there is enough, please report this."
            )
        self.say(f"{side.name}: {run.ending} after {run.steps} steps")
        return run, report

    def _portable(self, run: ScriptRun) -> ScriptRun:
        """A snapshot is committed or cached, and read in another folder."""
        error = run.error
        if error and error.file:
            error = replace(error, file=os.path.relpath(error.file, self.script.folder))
        return replace(run, error=error, output="")

    def _located(self, run: ScriptRun) -> ScriptRun:
        if not (run.error and run.error.file):
            return run
        path = os.path.normpath(self.script.folder / run.error.file)
        return replace(run, error=replace(run.error, file=path))


def _needs_graphs(comparison: Comparison, is_in_doubt: bool) -> bool:
    return is_in_doubt and not comparison.differences and not comparison.is_machines_fault


def _has_draws(report: ScriptReport) -> bool:
    return bool(report.compared and report.compared.has_draws)


def _refuse_to_save(run: ScriptRun) -> None:
    if problem := endings.obstacle_alone(run, run.environment.name):
        error = HarnessError if endings.is_machines_fault(run) else UsageError
        raise error(f"Nothing was saved: {problem}")


def _different_script(folder: Path, reason: str) -> UsageError:
    return UsageError(
        f"The snapshot in {folder} is from a different script: {reason}. "
        "Name that script, or save a snapshot of this one with --save."
    )
