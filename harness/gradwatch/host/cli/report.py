"""gradwatch report"""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from gradwatch.host.catalog.apis.table import read_reasons
from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.cli.common import echo, styled, write
from gradwatch.host.errors import ExitStatus, UsageError
from gradwatch.host.files import DATA_LIMIT, read_text, relative_path
from gradwatch.host.project import Project, find_project
from gradwatch.host.report import sweep
from gradwatch.host.report.baseline import baseline_reports, write_reports
from gradwatch.host.report.markdown import markdown_report
from gradwatch.host.report.terminal import grid, tally
from gradwatch.host.results.store import read_folder, read_releases
from gradwatch.host.results.story import Records, records_of
from gradwatch.host.results.sweep import store as sweeps
from gradwatch.host.results.sweep.records import SweepDocument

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
    documents = read_folder(results) if results else read_releases(project.results)
    swept = sweeps.read_folder(results) if results else sweeps.read_releases(project.sweep_results)
    if not documents and (not swept or only_grid or html):
        raise UsageError(
            f"There are no results in {results or project.results}. "
            "Make some with `gradwatch run --accept` or `gradwatch run --output DIR`."
        )
    if only_grid:
        write("\n".join([*grid(documents, styled), tally(documents)]))
        return ExitStatus.OK
    cases = select_cases(project.cases) if documents else []
    records = records_of(project, cases)
    if results:
        cases = [case for case in cases if any(case.id in doc.cases for doc in documents)]
        records = dataclasses.replace(records, documents=documents, profiles=())
    if html:
        profiles = [] if results else sweeps.read_profiles(project.sweep_results)
        return _site(html, project, cases, records, swept, profiles, check)
    # The project's own reports show the baseline, so other results never replace them.
    if project.report and not (results or output):
        return _write(project, baseline_reports(project), check)
    folder = output.resolve().parent if output and project.root else None
    parts = [markdown_report(cases, documents, folder, records)] if documents else []
    parts += [sweep.markdown_report(swept, read_reasons(project.sweep))] if swept else []
    if output:
        return _write(project, {output: "\n".join(parts)}, check)
    if check:
        raise UsageError("--check needs a file to compare with. Name it with --output.")
    echo("\n".join(parts).rstrip())
    return ExitStatus.OK


def _site(
    folder: Path,
    project: Project,
    cases: Sequence[Case],
    records: Records,
    swept: Sequence[SweepDocument],
    profiles: Sequence[SweepDocument],
    only_check: bool,
) -> ExitStatus:
    from gradwatch.host.jobs.sweep import Apis
    from gradwatch.host.report.site import site_folder
    from gradwatch.host.report.site.apis import Sweeps

    table = Apis(project).table if swept else {}
    site = site_folder(folder, cases, records, Sweeps(swept, profiles, table))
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
