"""gradwatch compare"""

import textwrap
from pathlib import Path

import click

from gradwatch.host.cli import common
from gradwatch.host.cli.common import echo, echo_json, say
from gradwatch.host.envs.selection import Where
from gradwatch.host.errors import ExitStatus, UsageError
from gradwatch.host.jobs.compare import CompareJob
from gradwatch.host.jobs.compare.sides import choose_sides
from gradwatch.host.project import find_project
from gradwatch.host.report import comparison as render
from gradwatch.host.report.text import count
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.scripts import ScriptOptions

_FOLDER = click.Path(path_type=Path)


@click.command("compare")
@common.script_argument
@common.passed_arguments
@common.module_option
@click.option(
    "--tf",
    "releases",
    multiple=True,
    metavar="OLD,NEW",
    shell_complete=common.complete_release,
    help="Releases, such as 2.15,latest or 2.15,2.22+legacy-keras.",
)
@common.with_option
@click.option(
    "--python",
    "pythons",
    multiple=True,
    metavar="PATH",
    help="An environment of your own to use as a side.",
)
@common.profile_option
@click.option("--steps", type=click.IntRange(min=1), help="Training steps to compare.  [3]")
@click.option(
    "--rtol",
    type=click.FloatRange(min=0, max=1e6),
    help="The share of a tensor's largest entry by which the sides may differ.  [by dtype]",
)
@click.option(
    "--save", type=_FOLDER, metavar="DIR", help="Run one side, and store a snapshot of it here."
)
@click.option(
    "--against", type=_FOLDER, metavar="DIR", help="Run one side, and compare it with a snapshot."
)
@click.option(
    "--keep-batches",
    is_flag=True,
    help="With --save, also store batches of your data, which random inputs may need.",
)
@common.timeout_option
@common.ephemeral_option
@common.script_output_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@common.json_option
def command(
    file: str | None,
    arguments: tuple[str, ...],
    module: str | None,
    releases: tuple[str, ...],
    overrides: tuple[str, ...],
    pythons: tuple[str, ...],
    profiles: tuple[str, ...],
    steps: int | None,
    rtol: float | None,
    save: Path | None,
    against: Path | None,
    keep_batches: bool,
    timeout: float,
    ephemeral: bool,
    verbose: bool,
    markdown: bool,
    as_json: bool,
) -> ExitStatus:
    """Say whether a script or notebook trains the same on two releases.

    The script runs with your user's rights, and not in a sandbox.
    """
    if save and against:
        raise UsageError("--save and --against cannot be used together. Give one of them.")
    if keep_batches and not save:
        raise UsageError("--keep-batches applies only to a new snapshot. Give it with --save.")
    if rtol is not None and not rtol >= 0:
        raise UsageError("--rtol must be a number, such as 1e-3.")
    project, (script, arguments) = find_project(), common.chosen_script(file, module, arguments)
    where = Where(",".join(releases), overrides, profiles=profiles)
    sides = choose_sides(project, where, pythons, 1 if save or against else 2, say)
    options = Options(ephemeral=ephemeral, package=project.package)
    job = CompareJob(project, script, ScriptOptions(arguments, timeout, steps), options, rtol, say)
    if save:
        run = job.save(sides[0], save, keeps_batches=keep_batches).run
        if as_json:
            echo_json({"saved": str(save), "steps": run.steps, "environment": run.environment})
        else:
            echo(f"Saved {count(run.steps, 'step')} on {run.environment.name} in {save}.")
        return ExitStatus.OK
    comparison = job.against(against, sides[0]) if against else job.compare(*sides)
    if as_json:
        echo_json(render.as_json(comparison))
    else:
        echo("\n".join((render.as_markdown if markdown else render.as_text)(comparison)))
    if verbose and comparison.output.strip():
        say(textwrap.indent(comparison.output.rstrip(), "  | "))
    return comparison.status
