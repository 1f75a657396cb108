"""gradwatch diff"""

import click

from gradwatch.host.cli.common import complete_release, echo, echo_json, json_option, profile_option
from gradwatch.host.envs.selection import recorded_profile
from gradwatch.host.errors import ExitStatus
from gradwatch.host.jobs.diff import diff
from gradwatch.host.project import find_project
from gradwatch.host.report import upgrade


@click.command("diff")
@click.argument("old", shell_complete=complete_release)
@click.argument("new", shell_complete=complete_release)
@click.option("--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text")
@click.option("--markdown", is_flag=True, help="The same as --format markdown.")
@profile_option
@json_option
def command(
    old: str, new: str, form: str, markdown: bool, profiles: tuple[str, ...], as_json: bool
) -> ExitStatus:
    """Show what moving from OLD to NEW breaks, changes and fixes: releases or results files."""
    project = find_project()
    found = diff(project, old, new, recorded_profile(project, profiles))
    if as_json or form == "json":
        echo_json(upgrade.as_json(found))
    else:
        render = upgrade.as_markdown if markdown or form == "markdown" else upgrade.as_text
        echo("\n".join(render(found)))
    return ExitStatus.FINDING if found.breaks else ExitStatus.OK
