"""gradwatch why"""

import textwrap

import click
from click.core import ParameterSource

from gradwatch.host.cli import common
from gradwatch.host.cli.common import echo, echo_for_ci, echo_json, say
from gradwatch.host.envs.selection import Where
from gradwatch.host.errors import ExitStatus, UsageError
from gradwatch.host.jobs.why import diagnose, status_of
from gradwatch.host.project import find_project
from gradwatch.host.report.text import count
from gradwatch.host.results.script_runs import ScriptRun
from gradwatch.host.runner.scripts import ScriptOptions
from gradwatch.shared.protocol.findings import (
    CANNOT_TELL,
    phases_summary,
    what_was_seen,
    zero_fill_remarks,
)

_DEFAULT_STEPS = 5


@click.command("why")
@common.script_argument
@common.passed_arguments
@common.module_option
@click.option(
    "--until-nan",
    is_flag=True,
    help="Run as written, with no time limit, and trace the first step that is not finite.",
)
@common.tf_option("the python on the PATH")
@common.with_option
@common.python_option
@common.profile_option
@common.timeout_option
@common.steps_option
@common.script_output_option
@common.format_option
@common.json_option
def command(
    file: str | None,
    arguments: tuple[str, ...],
    module: str | None,
    until_nan: bool,
    tf: str | None,
    overrides: tuple[str, ...],
    python: str | None,
    profiles: tuple[str, ...],
    timeout: float,
    steps: int | None,
    verbose: bool,
    form: str,
    as_json: bool,
) -> ExitStatus:
    """Run a script or notebook for 5 steps, and name the line that keeps it from learning."""
    project, (script, arguments) = find_project(), common.chosen_script(file, module, arguments)
    if until_nan and steps:
        raise UsageError("--until-nan takes no --steps. To limit it, use --timeout.")
    how = ScriptOptions(arguments, timeout, steps or _DEFAULT_STEPS, "diagnose")
    if until_nan:
        source = click.get_current_context().get_parameter_source("timeout")
        limit = None if source is ParameterSource.DEFAULT else timeout
        how = ScriptOptions(arguments, limit, None, "until_nan")
    run = diagnose(project, script, Where(tf, overrides, python, profiles), how, say)
    if as_json or form == "json":
        echo_json(
            {
                "findings": [f._asdict() for f in run.findings if f.cause != CANNOT_TELL],
                "undetermined": [f._asdict() for f in run.findings if f.cause == CANNOT_TELL],
                "ignored": [f._asdict() for f in run.ignored],
                "zero_filled": run.zero_filled,
                "remarks": run.remarks,
                "weights": run.weights,
                "ending": run.ending,
                "error": run.error,
                "steps": run.steps,
                "phases": [phase._asdict() for phase in run.phases],
                "ran_functions_eagerly": run.ran_functions_eagerly,
                "environment": run.environment,
            }
        )
    elif form == "text":
        _print(run, until_nan, verbose)
    else:
        echo_for_ci(form, run.findings, run.ignored, _unchecked(run))
    return status_of(run)


def _unchecked(run: ScriptRun) -> list[str]:
    if run.has_failed:
        return [_how_it_ended(run)]
    return [] if run.steps or run.findings else [what_was_seen(0, "", ())]


def _how_it_ended(run: ScriptRun) -> str:
    ending = str(run.error or run.detail)
    return f"The script was {ending}" if ending.startswith("killed") else f"The script {ending}"


def _print(run: ScriptRun, until_nan: bool, verbose: bool) -> None:
    for finding in run.findings:
        headline, _, rest = str(finding).partition("\n")
        echo(headline, bold=True)
        echo(f"{rest}\n" if rest else "")
    is_clean = not run.findings and run.steps > 0
    if is_clean and until_nan:
        echo(f"Every loss and gradient was finite, in {count(run.steps, 'step')}.")
    elif not run.findings:
        echo(what_was_seen(run.steps, run.weights, run.ignored))
    for line in phases_summary(run.phases):
        echo(line)
    for remark in (*zero_fill_remarks(run.zero_filled), *(f"remark: {r}" for r in run.remarks)):
        echo(remark)
    if run.ending == "stopped" and not until_nan:
        each = " of a phase" if len(run.phases) > 1 else ""
        echo(f"Stopped after {count(run.steps, 'step')}{each}; --steps N goes further.", dim=True)
    elif run.ending != "finished":
        echo(_how_it_ended(run))
    if is_clean and not until_nan:
        echo("For a NaN that comes later, use --until-nan.", dim=True)
    if run.ran_functions_eagerly:
        echo("tf.function and fit were run eagerly, so that each op could be traced.", dim=True)
    if verbose and run.output.strip():
        echo(textwrap.indent(run.output.rstrip(), "  | "))
