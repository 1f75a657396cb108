"""gradwatch track"""

from pathlib import Path

import click

from gradwatch.catalog.selection import select_cases
from gradwatch.cli.common import echo, say
from gradwatch.errors import ExitStatus
from gradwatch.files import write_atomically
from gradwatch.project import find_project
from gradwatch.report.markdown import markdown_report
from gradwatch.results.store import read_releases
from gradwatch.runner.schedule import Listener
from gradwatch.upstream import tracking


@click.command("track")
@click.option("--releases/--no-releases", default=True, help="Add and record missing releases.")
@click.option("--nightly/--no-nightly", default=True, help="Record the newest nightly.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the Markdown here, as the body of a pull request.",
)
def command(releases: bool, nightly: bool, summary: Path | None) -> ExitStatus:
    """Record the newest nightly and each release that the matrix lacks, and print what changed."""
    project = find_project()
    project.require_root("track")
    if releases:
        project.require_own_matrix("track without --no-releases")
    cases = select_cases(project.cases)
    tracked = tracking.track(project, cases, Listener(say), releases=releases, nightly=nightly)
    if tracked.recorded and project.report:
        report = markdown_report(cases, read_releases(project.results), project.report.parent)
        write_atomically(project.report, report)
    text = tracking.summary(project, cases, tracked)
    if summary:
        write_atomically(summary, text)
    echo(text.rstrip())
    return ExitStatus.HARNESS if tracked.failures else ExitStatus.OK
