"""gradwatch run"""

from collections.abc import Sequence
from pathlib import Path

import click

from gradwatch.host.cli import common
from gradwatch.host.cli.common import echo, echo_json, styled, write
from gradwatch.host.cli.conclusion import conclude
from gradwatch.host.cli.progress import progress
from gradwatch.host.envs.selection import Where
from gradwatch.host.errors import ExitStatus
from gradwatch.host.jobs.run import Destination, run
from gradwatch.host.project import find_project
from gradwatch.host.report.terminal import grid, tally
from gradwatch.host.results.records import Document
from gradwatch.host.runner.options import Isolation, Options


@click.command("run")
@click.argument("selectors", metavar="[CASE]...", nargs=-1, shell_complete=common.complete_case)
@common.tf_option("quick")
@common.with_option
@common.python_option
@common.profile_option
@common.recording_options
@click.option("--forget", is_flag=True, help="With --accept, drop the results of deleted cases.")
@click.option(
    "--isolation",
    type=click.Choice(["fork", "spawn"]),
    default="fork",
    help="spawn starts a fresh interpreter for each variant.  [fork]",
)
@common.ephemeral_option
@click.option("-v", "--verbose", is_flag=True, help="Print what each variant did.")
@common.json_option
def command(
    selectors: tuple[str, ...],
    tf: str | None,
    overrides: tuple[str, ...],
    python: str | None,
    profiles: tuple[str, ...],
    accept: bool,
    forget: bool,
    output: Path | None,
    junit: Path | None,
    jobs: int | None,
    no_cache: bool,
    isolation: Isolation,
    ephemeral: bool,
    verbose: bool,
    as_json: bool,
) -> ExitStatus:
    """Run cases (ids, families, files or folders; all by default) and compare with the baseline."""
    project = find_project()
    options = Options(isolation, jobs, not no_cache, ephemeral, project.package)
    where, destination = Where(tf, overrides, python, profiles), Destination(accept, forget, output)
    with progress() as listener:
        done = run(project, selectors, where, options, destination, listener)
    if as_json:
        echo_json(done.documents)
    else:
        if verbose:
            _print_variants(done.documents)
        write("\n".join(["", *grid(done.documents, styled), tally(done.documents)]))
    return conclude(done.assessed, junit, listener.seconds, is_accepted=accept, is_quiet=as_json)


def _print_variants(documents: Sequence[Document]) -> None:
    for document in documents:
        for case_id, result in document.cases.items():
            echo(
                f"{document.name} {case_id}: {result.verdict}{' (cached)' if result.cached else ''}"
            )
            for name, variant in result.variants.items():
                echo(f"    {name}: {variant.describe()}")
