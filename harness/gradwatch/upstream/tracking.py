"""Record what upstream has published since the baseline, and say what it changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gradwatch.catalog.case import Case
from gradwatch.envs.matrix import load_matrix
from gradwatch.envs.selection import NIGHTLY, locked_environments
from gradwatch.errors import HarnessError
from gradwatch.project import Project
from gradwatch.report.text import markdown_code
from gradwatch.report.upgrade import as_markdown
from gradwatch.results import store
from gradwatch.results.upgrade import differences
from gradwatch.runner.options import Options
from gradwatch.runner.schedule import Listener, run_cases
from gradwatch.upstream.additions import add_release, lacking_releases

# GitHub refuses a longer pull request body, which is also far below a job summary's 1 MiB.
SUMMARY_LIMIT = 65_000


@dataclass
class Tracked:
    recorded: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def track(
    project: Project, cases: Sequence[Case], listener: Listener, *, releases: bool, nightly: bool
) -> Tracked:
    """One build that fails does not keep the others from being recorded."""
    tracked = Tracked()
    lacking = lacking_releases(load_matrix(project.matrix)) if releases else []
    for wanted in [*map(str, lacking), *([NIGHTLY] if nightly else [])]:
        try:
            name = wanted if wanted == NIGHTLY else add_release(project, wanted, listener.say).name
            _record(project, cases, name, listener)
            tracked.recorded.append(name)
        except HarnessError as error:
            tracked.failures.append(f"{wanted}: {error}")
    return tracked


def summary(project: Project, cases: Sequence[Case], tracked: Tracked) -> str:
    documents = store.read_releases(project.results)
    by_id = {case.id: case for case in cases}
    lines = [f"Recorded: {', '.join(tracked.recorded) or 'nothing'}.\n"]
    lines += [f"- Not recorded: {markdown_code(failure)}\n" for failure in tracked.failures]
    for at, new in enumerate(documents):
        if new.name not in tracked.recorded:
            continue
        for case_id, result in new.cases.items():
            if result.verdict in ("unexplained", "flaky"):
                lines.append(f"- Needs a look on {new.name}: {markdown_code(case_id)}\n")
        for old in [doc for doc in documents[:at] if doc.name != NIGHTLY][-1:]:
            lines += [*as_markdown(old, new, differences(old, new, by_id)), ""]
    return within_limit("\n".join(lines))


def within_limit(text: str) -> str:
    if len(text.encode()) <= SUMMARY_LIMIT:
        return text
    ending = "\n\nCut short; `gradwatch diff` prints the rest.\n"
    kept = text.encode()[: SUMMARY_LIMIT - len(ending)].decode(errors="ignore")
    return kept.rpartition("\n")[0] + ending


def _record(project: Project, cases: Sequence[Case], name: str, listener: Listener) -> None:
    environments = locked_environments(project, name, [], listener.say)
    baselines = store.baselines_for(project, [name], cases)
    options = Options(ephemeral=True, package=project.package)
    (document,) = run_cases(cases, environments, baselines, options, listener)
    for result in document.cases.values():
        if result.verdict == "error":
            raise HarnessError(result.reason)
    store.accept(project.results, document, document.cases, forget=False)
