"""gradwatch why"""

import shutil
import textwrap
from pathlib import Path

import click

from gradwatch.catalog.plain_script import read_script
from gradwatch.cli import common
from gradwatch.cli.common import echo, echo_json, say
from gradwatch.envs.selection import Where, select_environments
from gradwatch.errors import ExitStatus, UsageError
from gradwatch.jobs.why import diagnose
from gradwatch.project import find_project
from gradwatch.protocol.findings import CANNOT_TELL, zero_fill_remarks
from gradwatch.report.text import count
from gradwatch.results.script_runs import ScriptRun
from gradwatch.runner.options import Options
from gradwatch.runner.scripts import ScriptOptions

_DEFAULT_STEPS = 5


@click.command("why")
@common.script_argument
@common.passed_arguments
@common.tf_option("the python on the PATH")
@common.with_option
@common.python_option
@common.timeout_option
@common.steps_option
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
    verbose: bool,
    as_json: bool,
) -> ExitStatus:
    """Run a script or notebook for 5 steps, and name the line that lost each gradient."""
    project, script = find_project(), read_script(file, say)
    if tf is None and python is None:
        if overrides:
            raise UsageError("--with changes a pinned environment. Choose one with --tf.")
        python = "python" if shutil.which("python") else "python3"
    environment, *others = select_environments(project, Where(tf, overrides, python), say)
    if others:
        raise UsageError("why runs on one release. Name one, or compare many with `gradwatch try`.")
    how = ScriptOptions(arguments, timeout, steps or _DEFAULT_STEPS)
    run = diagnose(script, environment, Options(package=project.package), how, say)
    if as_json:
        echo_json(
            {
                "findings": [f._asdict() for f in run.findings if f.cause != CANNOT_TELL],
                "undetermined": [f._asdict() for f in run.findings if f.cause == CANNOT_TELL],
                "zero_filled": run.zero_filled,
                "ending": run.ending,
                "error": run.error,
                "steps": run.steps,
                "ran_functions_eagerly": run.ran_functions_eagerly,
                "environment": run.environment,
            }
        )
    else:
        _print(run, verbose)
    return ExitStatus.FINDING if run.findings or run.is_bad else ExitStatus.OK


def _print(run: ScriptRun, verbose: bool) -> None:
    for finding in run.findings:
        headline, _, rest = str(finding).partition("\n")
        echo(headline, bold=True)
        echo(f"{rest}\n" if rest else "")
    if not run.findings:
        steps = count(run.steps, "step")
        echo(
            f"No lost or non-finite gradient in {steps}." if run.steps else "No gradient was seen."
        )
    for remark in zero_fill_remarks(run.zero_filled):
        echo(remark)
    if run.ending == "stopped":
        echo(f"Stopped after {count(run.steps, 'step')}; --steps N goes further.", dim=True)
    elif run.ending != "finished":
        echo(f"The script {run.error or run.detail}")
    if run.ran_functions_eagerly:
        echo("tf.function and fit were run eagerly, so that each op could be traced.", dim=True)
    if verbose and run.output.strip():
        echo(textwrap.indent(run.output.rstrip(), "  | "))
