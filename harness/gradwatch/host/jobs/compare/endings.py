"""Turn the way in which the two runs ended into a difference, or a reason for having no answer."""

import linecache
import re

from gradwatch.host.results.comparison import TrainingComparison
from gradwatch.host.results.script_runs import ScriptRun
from gradwatch.shared.protocol.messages import Difference

SIDES = ("old", "new")
_MISSING_LIBRARY = re.compile(r"No module named '(?!tensorflow\.|keras\.|tf_keras\.)")


def is_machines_fault(run: ScriptRun) -> bool:
    is_killed = run.ending == "crash" and not re.search(r"SIG(SEGV|ABRT|FPE)", run.detail or "")
    return run.ending == "timeout" or is_killed


def obstacles_of(run: ScriptRun, name: str) -> list[str]:
    """Return why this run cannot be compared with any other, if there is a reason."""
    if run.ending == "timeout":
        return [f"on {name} the script {run.detail}. Give it longer with --timeout."]
    if run.has_failed:
        advice = " Add it with --with, or in a script block." if _lacks_library(run) else ""
        return [f"on {name} the script {run.error or run.detail}.{advice}"]
    if not run.steps:
        return [f"no training step was seen on {name}. Does the code that ran train anything?"]
    return []


def account_for(comparison: TrainingComparison, old: ScriptRun, new: ScriptRun) -> None:
    runs, names = (old, new), comparison.names
    broken = [
        side for side, run in enumerate(runs) if is_machines_fault(run) or _lacks_library(run)
    ]
    failed = [side for side, run in enumerate(runs) if run.has_failed]
    if broken:
        comparison.differences = []
        comparison.unchecked = obstacles_of(runs[broken[0]], names[broken[0]])
        comparison.is_machines_fault = is_machines_fault(runs[broken[0]])
    elif len(failed) == 2 and _place_of_failure(old) == _place_of_failure(new):
        comparison.unchecked = obstacles_of(new, "both sides")
    elif failed:
        first = min(failed, key=lambda side: runs[side].steps)
        if first == 0:
            # The old side's log ends at its error, so later steps have nothing to be compared with.
            comparison.differences = [d for d in comparison.differences if d.step < old.steps]
        comparison.differences += [_as_difference(runs[side], side, names) for side in failed]
    elif comparison.unchecked and not new.steps:
        # The new side has said why it saw no step, as when its training thread died.
        return
    elif not (old.steps or new.steps):
        comparison.unchecked = obstacles_of(new, "either side")
    elif not (old.steps and new.steps) and not comparison.differences:
        idle = 1 if old.steps else 0
        comparison.unchecked = obstacles_of(runs[idle], names[idle])


def _lacks_library(run: ScriptRun) -> bool:
    return bool(run.error and _MISSING_LIBRARY.match(run.error.message))


def _place_of_failure(run: ScriptRun) -> object:
    """Releases word the same error differently, so only its line is compared."""
    return (run.error.file, run.error.line) if run.error else run.detail


def _as_difference(run: ScriptRun, side: int, names: tuple[str, str]) -> Difference:
    error = run.error
    file, line = (error.file, error.line) if error else (None, None)
    what = f"raises {error.type}: {error.message[:400]}" if error else f"is {run.detail}"
    what = what.removeprefix("is ") if run.ending == "exited" else what
    told = f"on {names[side]} it {what}"
    return Difference(
        "raises", max(run.steps, 1), [], file, line, source_at(file, line), told, faulty=SIDES[side]
    )


def source_at(file: str | None, line: int | None) -> str:
    return linecache.getline(file, line).strip() if file and line else ""
