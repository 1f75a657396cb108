"""gradwatch bisect"""

from pathlib import Path

import click
from packaging.version import InvalidVersion, Version

from gradwatch.catalog.plain_script import read_script
from gradwatch.catalog.reader import defines_repro
from gradwatch.catalog.selection import select_case
from gradwatch.cli import common
from gradwatch.cli.common import echo, echo_json, say
from gradwatch.envs.matrix import Matrix, load_matrix
from gradwatch.envs.selection import matrix_entries, plain_name
from gradwatch.errors import ExitStatus, UsageError
from gradwatch.project import find_project
from gradwatch.report.bisection import issue_text
from gradwatch.results.store import baselines_for
from gradwatch.runner.options import Options
from gradwatch.runner.scripts import ScriptOptions
from gradwatch.upstream.hunt import Bounds, Hunt
from gradwatch.upstream.subjects import CaseSubject, ScriptSubject, Subject, sighting_of


@click.command("bisect")
@click.argument("selector", metavar="CASE", shell_complete=common.complete_case)
@click.argument("arguments", metavar="[-- SCRIPT ARGUMENTS]", nargs=-1)
@click.option("--package", metavar="NAME", help="Move this package, and hold the rest.")
@click.option("--nightly", is_flag=True, help="Search TensorFlow's nightlies.")
@click.option("--from", "low", metavar="VERSION", help="The oldest version to try.")
@click.option("--to", "high", metavar="VERSION", help="The newest version to try.")
@click.option("--tf", metavar="RELEASES", help="The releases to scan, or to hold for --package.")
@common.timeout_option
@common.steps_option
@click.option("--no-cache", is_flag=True, help="Start afresh instead of resuming.")
@common.json_option
def command(
    selector: str,
    arguments: tuple[str, ...],
    package: str | None,
    nightly: bool,
    low: str | None,
    high: str | None,
    tf: str | None,
    timeout: float,
    steps: int | None,
    no_cache: bool,
    as_json: bool,
) -> ExitStatus:
    """Find the adjacent published versions between which a case or a script changes."""
    if nightly and (package or tf):
        raise UsageError("--nightly moves TensorFlow itself. Leave out --package and --tf.")
    project = common.catalogue_for(find_project(), selector)
    matrix = load_matrix(project.matrix)
    names = None if package or nightly else matrix
    bounds = Bounds(_version(low, names), _version(high, names))
    if bounds.low and bounds.high and bounds.low >= bounds.high:
        raise UsageError(f"--from {low} is not older than --to {high}. Swap them.")
    subject: Subject
    if Path(selector).is_file() and not defines_repro(Path(selector)):
        script = read_script(Path(selector), say)
        subject, recorded = ScriptSubject(script, ScriptOptions(arguments, timeout, steps)), {}
        rerun = ["gradwatch", "try", selector, *(["--", *arguments] if arguments else [])]
    else:
        case = select_case(project.cases, selector)
        subject, rerun = CaseSubject(case), ["gradwatch", "run", selector, "-v"]
        recorded = {
            name: sighting_of(document.cases[case.id], document.environment)
            for name, document in baselines_for(project, matrix.names, [case]).items()
            if case.id in document.cases
        }
    options = Options(use_cache=not no_cache, ephemeral=True, package=project.package)
    hunt = Hunt(project, matrix, subject, recorded, bounds, options, say)
    if nightly:
        transitions = hunt.over_nightlies()
    elif package:
        transitions = hunt.over_package(package, matrix_entries(tf, matrix) if tf else [])
    else:
        transitions = hunt.over_releases(matrix_entries(tf or "all", matrix))
    if as_json:
        echo_json({"transitions": transitions, "skipped": hunt.skipped})
    else:
        echo("\n".join(issue_text(selector, rerun, transitions, hunt.skipped)).rstrip())
    return ExitStatus.OK if transitions else ExitStatus.FINDING


def _version(text: str | None, names: Matrix | None) -> Version | None:
    if text is None:
        return None
    if names and (entry := names.named(plain_name(text))):
        return entry.tensorflow
    try:
        return Version(plain_name(text))
    except InvalidVersion:
        raise UsageError(f"'{text}' is no version. Write it like 2.3.4.") from None
