"""gradwatch run"""

import dataclasses
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from gradwatch.catalog.case import Case
from gradwatch.catalog.selection import case_files, select_cases
from gradwatch.cli import common
from gradwatch.cli.common import echo, echo_json, say, styled
from gradwatch.cli.progress import progress
from gradwatch.envs.selection import select_environments
from gradwatch.errors import ExitStatus, UsageError
from gradwatch.files import write_atomically
from gradwatch.project import Project, find_project
from gradwatch.report.junit import junit_xml
from gradwatch.report.terminal import grid, tally
from gradwatch.results import store
from gradwatch.results.assessment import failure_of
from gradwatch.results.records import Document
from gradwatch.runner.options import Isolation, Options
from gradwatch.runner.schedule import run_cases


@click.command("run")
@click.argument("selectors", metavar="[CASE]...", nargs=-1, shell_complete=common.complete_case)
@common.tf_option("quick")
@common.with_option
@common.python_option
@click.option("--accept", is_flag=True, help="Record the results as the baseline.")
@click.option("--forget", is_flag=True, help="With --accept, drop the results of deleted cases.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the results here, without accepting them.",
)
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML.")
@common.jobs_option
@click.option("--no-cache", is_flag=True, help="Run even what has not changed.")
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
    cases = select_cases(project.cases, selectors)
    _check_destinations(project, cases, accept, forget, output)
    environments = select_environments(project, tf, overrides, python, say)
    baselines = store.baselines_for(project, [e.name for e in environments], cases)
    options = Options(isolation, jobs, not no_cache, ephemeral, project.package)
    with progress(len(cases) * len(environments)) as listener:

        def save(document: Document) -> None:
            listener.environment_done(document)
            if all(result.verdict == "error" for result in document.cases.values()):
                return
            if output:
                store.write_document(output, document)
            if accept:
                store.accept(project.results, document, case_files(project.cases), forget=forget)

        saving = dataclasses.replace(listener, environment_done=save)
        documents = run_cases(cases, environments, baselines, options, saving)
    if junit:
        write_atomically(junit, junit_xml(documents, baselines))
    if as_json:
        echo_json(documents)
    else:
        if verbose:
            _print_variants(documents)
        click.echo("\n".join(["", *grid(documents, styled), tally(documents)]))
    return _conclude(documents, baselines, accept, as_json)


def _check_destinations(
    project: Project, cases: Sequence[Case], accept: bool, forget: bool, output: Path | None
) -> None:
    if forget and not accept:
        raise UsageError("--forget changes the baseline. Add --accept.")
    if output and output.resolve() == project.results.resolve():
        raise UsageError(f"{output} holds the baseline. Use --accept, or another --output.")
    if accept:
        project.require_root("--accept")
        for case in cases:
            if not case.path.is_relative_to(project.cases):
                raise UsageError(f"--accept records cases in {project.cases}. Move {case.path}.")


def _print_variants(documents: Sequence[Document]) -> None:
    for document in documents:
        for case_id, result in document.cases.items():
            echo(f"{document.name} {case_id}: {result.verdict}{' (cached)' * result.cached}")
            for name, variant in result.variants.items():
                echo(f"    {name}: {variant.describe()}")


def _conclude(
    documents: Sequence[Document], baselines: Mapping[str, Document], accepted: bool, quiet: bool
) -> ExitStatus:
    tell = say if quiet else echo
    errors: dict[str, list[str]] = {}
    changed = failed = False
    for document in documents:
        recorded = baselines[document.name].cases if document.name in baselines else {}
        for case_id, result in document.cases.items():
            if result.verdict == "error":
                errors.setdefault(result.reason or "", []).append(case_id)
            elif failure := failure_of(result, recorded.get(case_id)):
                tell(f"\n{case_id} on {document.name}\n{textwrap.indent(failure, '  ')}")
                is_only_news = failure_of(result, None) is None
                changed, failed = changed or is_only_news, failed or not is_only_news
    if accepted:
        tell("\nRecorded. Run `gradwatch report` to bring the report up to date.")
    elif changed:
        tell("\nIf these changes are real, record them with --accept.")
    for reason, ids in errors.items():
        say(
            f"error: {reason}\n  not measured: {ids[0] if len(ids) == 1 else f'{len(ids)} results'}"
        )
    if errors:
        return ExitStatus.HARNESS
    return ExitStatus.FINDING if failed or (changed and not accepted) else ExitStatus.OK
