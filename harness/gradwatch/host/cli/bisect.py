"""gradwatch bisect"""

import click

from gradwatch.host.cli import common
from gradwatch.host.cli.common import echo, echo_json, say
from gradwatch.host.errors import ExitStatus
from gradwatch.host.jobs.bisect import Axis, bisect
from gradwatch.host.project import find_project
from gradwatch.host.report.bisection import issue_text
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.scripts import ScriptOptions


@click.command("bisect")
@click.argument("selector", metavar="CASE", shell_complete=common.complete_case)
@click.argument("arguments", metavar="[-- SCRIPT ARGUMENTS]", nargs=-1)
@click.option("--package", metavar="NAME", help="Move this package, and hold the rest.")
@click.option("--nightly", is_flag=True, help="Search TensorFlow's nightlies.")
@click.option("--from", "low", metavar="VERSION", help="The oldest version to try.")
@click.option("--to", "high", metavar="VERSION", help="The newest version to try.")
@click.option("--tf", metavar="RELEASES", help="The releases to scan, or to hold for --package.")
@common.profile_option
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
    profiles: tuple[str, ...],
    timeout: float,
    steps: int | None,
    no_cache: bool,
    as_json: bool,
) -> ExitStatus:
    """Find the adjacent published versions between which a case, an API or a script changes."""
    project = common.catalogue_for(find_project(), selector)
    options = Options(use_cache=not no_cache, ephemeral=True, package=project.package)
    axis = Axis(package, nightly, low, high, tf, profiles)
    how = ScriptOptions(arguments, timeout, steps)
    found = bisect(project, selector, axis, options, how, say)
    if as_json:
        echo_json({"transitions": found.transitions, "skipped": found.skipped})
    else:
        echo("\n".join(issue_text(selector, found)).rstrip())
    return ExitStatus.OK if found.transitions else ExitStatus.FINDING
