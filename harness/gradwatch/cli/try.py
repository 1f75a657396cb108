"""gradwatch try"""

import itertools
import textwrap
from collections.abc import Hashable, Sequence
from pathlib import Path

import click

from gradwatch.catalog.plain_script import read_script
from gradwatch.cli import common
from gradwatch.cli.common import echo, echo_json, say
from gradwatch.envs.selection import select_environments
from gradwatch.errors import ExitStatus, HarnessError
from gradwatch.project import find_project
from gradwatch.results.script_runs import ScriptRun
from gradwatch.runner.options import Options
from gradwatch.runner.scripts import ScriptOptions, run_script


@click.command("try")
@common.script_argument
@common.passed_arguments
@common.tf_option("quick")
@common.with_option
@common.python_option
@common.timeout_option
@common.steps_option
@common.ephemeral_option
@common.script_output_option
@common.json_option
def command(
    file: Path,
    arguments: tuple[str, ...],
    tf: str | None,
    overrides: tuple[str, ...],
    python: str | None,
    timeout: float,
    steps: int | None,
    ephemeral: bool,
    verbose: bool,
    as_json: bool,
) -> ExitStatus:
    """Run an unmodified script or notebook on each release, with your rights: no sandbox."""
    project, script = find_project(), read_script(file, say)
    options = Options(ephemeral=ephemeral, package=project.package)
    how = ScriptOptions(arguments, timeout, steps)
    environments = select_environments(project, tf, overrides, python, say)
    groups: dict[Hashable, list[ScriptRun]] = {}
    runs, errors = [], {}
    # One at a time: a script may write files beside itself.
    for environment in environments:
        try:
            run = run_script(script, environment, options, how, say)
        except HarnessError as error:
            say(f"error: {error}")
            errors[environment.name] = str(error)
            continue
        say(f"{environment.name}: {run.ending}")
        runs.append(run)
        groups.setdefault(run.signature, []).append(run)
    if as_json:
        names = [[run.environment.name for run in group] for group in groups.values()]
        echo_json({"runs": runs, "groups": names, "errors": errors})
    else:
        for group in groups.values():
            _print_group(group, [environment.name for environment in environments], verbose)
    if errors:
        return ExitStatus.HARNESS
    return ExitStatus.FINDING if any(run.is_bad for run in runs) else ExitStatus.OK


def _print_group(group: Sequence[ScriptRun], order: Sequence[str], verbose: bool) -> None:
    members = {run.environment.name for run in group}
    spans = [
        list(names) for inside, names in itertools.groupby(order, members.__contains__) if inside
    ]
    label = ", ".join(f"{s[0]} to {s[-1]}" if len(s) > 2 else ", ".join(s) for s in spans)
    newest = group[-1]
    echo(f"\n{label}", bold=True, fg="red" if newest.is_bad else "green")
    echo(textwrap.indent("\n".join(newest.describe()), "  "))
    wordings = {run.error.message: run for run in reversed(group) if run.error}
    for message, run in wordings.items():
        if newest.error and message != newest.error.message:
            echo(f"  on {run.environment.name} the message is: {message[:200]}", dim=True)
    if verbose and newest.output.strip():
        echo(textwrap.indent(newest.output.rstrip(), "  | "))
