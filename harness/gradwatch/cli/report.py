"""gradwatch report"""

import os
from pathlib import Path

import click

from gradwatch.catalog.apis.table import read_reasons
from gradwatch.catalog.selection import select_cases
from gradwatch.cli.common import echo, styled
from gradwatch.errors import ExitStatus, UsageError
from gradwatch.files import DATA_LIMIT, read_text, write_atomically
from gradwatch.project import find_project
from gradwatch.report import sweep
from gradwatch.report.baseline import baseline_reports
from gradwatch.report.markdown import markdown_report
from gradwatch.report.terminal import grid, tally
from gradwatch.results.store import read_folder, read_releases
from gradwatch.results.sweep import store as sweeps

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
        click.echo("\n".join([*grid(documents, styled), tally(documents)]))
        return ExitStatus.OK
    cases = select_cases(project.cases) if documents else []
    if results:
        cases = [case for case in cases if any(case.id in doc.cases for doc in documents)]
    if html:
        from gradwatch.report.site import write_site

        write_site(html, cases, documents)
        echo(f"Wrote the site. Open {html / 'index.html'}")
        return ExitStatus.OK
    # The project's own reports show the baseline, so other results never replace them.
    if project.report and not (results or output):
        return _write(baseline_reports(project), check)
    folder = output.resolve().parent if output and project.root else None
    parts = [markdown_report(cases, documents, folder)] if documents else []
    parts += [sweep.markdown_report(swept, read_reasons(project.sweep))] if swept else []
    if output:
        return _write({output: "\n".join(parts)}, check)
    if check:
        raise UsageError("--check needs a file to compare with. Name it with --output.")
    echo("\n".join(parts).rstrip())
    return ExitStatus.OK


def _write(reports: dict[Path, str], only_check: bool) -> ExitStatus:
    status = ExitStatus.OK
    for path, text in reports.items():
        if not only_check:
            write_atomically(path, text)
            echo(f"Wrote {os.path.relpath(path)}")
        elif not path.exists() or read_text(path, DATA_LIMIT) != text:
            echo(f"{os.path.relpath(path)} is stale. Run: gradwatch report")
            status = ExitStatus.FINDING
    return status
