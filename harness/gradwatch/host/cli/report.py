"""gradwatch report"""

import shlex
from pathlib import Path

import click

from gradwatch.host.cli.common import echo, styled, write
from gradwatch.host.errors import ExitStatus, UsageError
from gradwatch.host.files import DATA_LIMIT, read_text, relative_path
from gradwatch.host.jobs.report import archive_to_report
from gradwatch.host.project import Project, find_project
from gradwatch.host.report.baseline import baseline_reports, single_report, write_reports
from gradwatch.host.report.terminal import grid, tally
from gradwatch.host.results.archive import Archive

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("report")
@click.option("--results", type=_FOLDER, help="Use a run's output or CI's shards, and print.")
@click.option("--html", type=_FOLDER, help="Write the static site into this folder.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="A Markdown file.")
@click.option("--grid", "only_grid", is_flag=True, help="Print just the grid, as plain text.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if the file is stale.")
def command(
    results: Path | None, html: Path | None, output: Path | None, only_grid: bool, check: bool
) -> ExitStatus:
    """Write the compatibility report from recorded results."""
    project = find_project()
    archive = archive_to_report(project, results, needs_cases=only_grid or html is not None)
    if only_grid:
        write("\n".join([*grid(archive.documents, styled), tally(archive.documents)]))
        return ExitStatus.OK
    if html:
        return _site(html, project, archive, check)
    # The project's own reports show the baseline, so other results never replace them.
    if project.report and not (results or output):
        return _write(project, baseline_reports(project), check)
    if output:
        folder = output.resolve().parent if project.root else None
        return _write(project, {output: single_report(project, archive, folder)}, check)
    if check:
        raise UsageError("--check needs a file to compare with. Name it with --output.")
    echo(single_report(project, archive, None).rstrip())
    return ExitStatus.OK


def _site(folder: Path, project: Project, archive: Archive, only_check: bool) -> ExitStatus:
    from gradwatch.host.jobs.sweep import Apis
    from gradwatch.host.report.site import site_folder

    site = site_folder(folder, archive, Apis(project).table if archive.swept else {})
    if not only_check:
        site.write()
        echo(f"Wrote the site. Open {folder / 'index.html'}")
    elif not site.is_current:
        echo(f"{folder} is stale. Run: gradwatch report --html {shlex.quote(str(folder))}")
        return ExitStatus.FINDING
    return ExitStatus.OK


def _write(project: Project, reports: dict[Path, str], only_check: bool) -> ExitStatus:
    if not only_check:
        write_reports(project, reports)
        echo("\n".join(f"Wrote {relative_path(path)}" for path in reports))
        return ExitStatus.OK
    stale = [p for p, text in reports.items() if not p.exists() or read_text(p, DATA_LIMIT) != text]
    for path in stale:
        echo(f"{relative_path(path)} is stale. Run: gradwatch report")
    return ExitStatus.FINDING if stale else ExitStatus.OK
