"""gradwatch track"""

from pathlib import Path

import click

from gradwatch.host.cli.common import echo, say
from gradwatch.host.errors import ExitStatus
from gradwatch.host.files import write_atomically
from gradwatch.host.jobs.track import track
from gradwatch.host.project import find_project
from gradwatch.host.report import tracking
from gradwatch.host.report.baseline import baseline_reports, write_reports
from gradwatch.host.results.tracking import Tracked
from gradwatch.host.runner.schedule import ProgressListener


@click.command("track")
@click.option(
    "--releases/--no-releases", default=True, help="Add and record missing releases and pairs."
)
@click.option("--nightly/--no-nightly", default=True, help="Record the newest nightlies.")
@click.option("--upstream/--no-upstream", default=True, help="Read the reports' states on GitHub.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the Markdown here, as the body of a pull request.",
)
def command(releases: bool, nightly: bool, upstream: bool, summary: Path | None) -> ExitStatus:
    """Record the nightlies and each TensorFlow or Keras that the matrix lacks, and what changed."""
    project = find_project()

    def save(tracked: Tracked) -> None:
        if tracked.recorded or tracked.reports_read:
            write_reports(project, baseline_reports(project))
        if summary:
            write_atomically(summary, tracking.summary(tracked))

    tracked = track(
        project, ProgressListener(say), save, releases=releases, nightly=nightly, upstream=upstream
    )
    echo(tracking.summary(tracked).rstrip())
    return ExitStatus.HARNESS if tracked.failures else ExitStatus.OK
