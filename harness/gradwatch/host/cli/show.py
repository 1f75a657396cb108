"""gradwatch show"""

import click

from gradwatch.host.catalog.script import standalone_script
from gradwatch.host.catalog.selection import is_api_name, select_case
from gradwatch.host.cli.common import (
    catalogue_for,
    complete_case,
    echo,
    profile_option,
    styled,
    tf_option,
    write,
)
from gradwatch.host.envs.selection import (
    recorded_profile,
)
from gradwatch.host.jobs.show import is_tensorflow_1, recorded_api, recorded_case
from gradwatch.host.project import Project, find_project
from gradwatch.host.report.case import api_notes, case_text


@click.command("show")
@click.argument("selector", metavar="CASE|API", shell_complete=complete_case)
@click.option("--script", is_flag=True, help="Print a script that runs by itself on --tf.")
@tf_option("latest")
@profile_option
def command(selector: str, script: bool, tf: str | None, profiles: tuple[str, ...]) -> None:
    """Show a case's cause, ranges and workarounds, or what the sweep found of an API."""
    own = find_project()
    project, profile = catalogue_for(own, selector), recorded_profile(own, profiles, tf)
    if is_api_name(selector, project.cases):
        _show_api(project, selector, script, tf, profile)
        return
    case = select_case(project.cases, selector)
    if script:
        echo(standalone_script(case, tensorflow_1=is_tensorflow_1(project, tf)).rstrip())
        return
    write("\n".join(case_text(recorded_case(project, case, tf, profile), styled)))


def _show_api(
    project: Project, selector: str, script: bool, tf: str | None, profile: str | None
) -> None:
    from gradwatch.host.report.finding_script import finding_script
    from gradwatch.host.report.sweep import api_text, profile_text

    api = recorded_api(project, selector, tf, profile)
    if script:
        echo(finding_script(api.finding()).rstrip())
    else:
        echo(api.name, bold=True)
        echo("\n".join(api_text(api.name, api.documents)))
        for line in [*profile_text(api.name, api.documents, api.profiles), *api_notes(api)]:
            echo(line)
