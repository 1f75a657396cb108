"""What the two sides' ways of ending say: a difference, or a reason why there is no answer."""

import linecache
import re

from gradwatch.host.results.comparison import Comparison
from gradwatch.host.results.script_runs import ScriptRun
from gradwatch.shared.protocol.messages import Difference

SIDES = ("old", "new")
_MISSING_LIBRARY = re.compile(r"No module named '(?!tensorflow\.|keras\.|tf_keras\.)")


def is_machines_fault(run: ScriptRun) -> bool:
    is_killed = run.ending == "crash" and not re.search(r"SIG(SEGV|ABRT|FPE)", run.detail or "")
    return run.ending == "timeout" or is_killed


def obstacle_alone(run: ScriptRun, name: str) -> str | None:
    if run.ending == "timeout":
        return f"on {name} the script {run.detail}. Give it longer with --timeout."
    if has_failed(run):
        advice = " Add it with --with, or in a script block." if _lacks_library(run) else ""
        return f"on {name} the script {run.error or run.detail}.{advice}"
    if not run.steps:
        return f"no training step was seen on {name}. Does the code that ran train anything?"
    return None


def obstacles_of(run: ScriptRun, name: str) -> list[str]:
    return list(filter(None, [obstacle_alone(run, name)]))


def account_for(comparison: Comparison, old: ScriptRun, new: ScriptRun) -> None:
    runs, names = (old, new), comparison.names
    broken = [
        side for side, run in enumerate(runs) if is_machines_fault(run) or _lacks_library(run)
    ]
    failed = [side for side, run in enumerate(runs) if has_failed(run)]
    if broken:
        comparison.differences = []
        comparison.unchecked = obstacles_of(runs[broken[0]], names[broken[0]])
        comparison.is_machines_fault = is_machines_fault(runs[broken[0]])
    elif len(failed) == 2 and failure_of(old) == failure_of(new):
        comparison.unchecked = obstacles_of(new, "both sides")
    elif failed:
        first = min(failed, key=lambda side: runs[side].steps)
        if first == 0:
            # The old side's record ends there, so what the new side trains later is no news.
            comparison.differences = [d for d in comparison.differences if d.step < old.steps]
        comparison.differences += [as_difference(runs[side], side, names) for side in failed]
    elif not (old.steps or new.steps):
        comparison.unchecked = obstacles_of(new, "either side")
    elif not (old.steps and new.steps) and not comparison.differences:
        idle = 1 if old.steps else 0
        comparison.unchecked = obstacles_of(runs[idle], names[idle])


def has_failed(run: ScriptRun) -> bool:
    return run.ending in ("raised", "exited", "crash")


def _lacks_library(run: ScriptRun) -> bool:
    return bool(run.error and _MISSING_LIBRARY.match(run.error.message))


def failure_of(run: ScriptRun) -> object:
    """Releases word one mistake differently, so only its line counts."""
    return has_failed(run) and ((run.error.file, run.error.line) if run.error else run.detail)


def as_difference(run: ScriptRun, side: int, names: tuple[str, str]) -> Difference:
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
