"""gradwatch show"""

import textwrap

import click

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.script import standalone_script
from gradwatch.host.catalog.selection import is_api_name, select_case
from gradwatch.host.cli.common import catalogue_for, complete_case, echo, profile_option, tf_option
from gradwatch.host.envs.matrix import Pinned, load_matrix
from gradwatch.host.envs.selection import (
    choice_names,
    parse_choices,
    recorded_profile,
    split_profile,
)
from gradwatch.host.errors import UsageError
from gradwatch.host.project import Project, find_project
from gradwatch.host.report.marks import role_label
from gradwatch.host.report.text import shorten
from gradwatch.host.results.story import Records, Story, records_of


@click.command("show")
@click.argument("selector", metavar="CASE|API", shell_complete=complete_case)
@click.option("--script", is_flag=True, help="Print a script that runs by itself on --tf.")
@tf_option("latest")
@profile_option
def command(selector: str, script: bool, tf: str | None, profiles: tuple[str, ...]) -> None:
    """Show a case's cause, ranges and workarounds, or what the sweep found of an API."""
    own = find_project()
    project, profile = catalogue_for(own, selector), recorded_profile(own, profiles, tf)
    tf = tf and split_profile(tf)[0]
    if is_api_name(selector, project.cases):
        _show_api(project, selector, script, tf, profile)
        return
    case = select_case(project.cases, selector)
    if script:
        echo(standalone_script(case, tensorflow_1=_is_tensorflow_1(project, tf)).rstrip())
        return
    is_recorded = case.path.is_relative_to(project.cases)
    records = records_of(project).under(profile) if is_recorded else Records([])
    history = Story(case, records)
    echo(case.title, bold=True)
    formerly = [f"(also {', '.join(case.aliases)})"] * bool(case.aliases)
    echo("  ".join(filter(None, [case.id, *formerly, case.kind])))
    for url, state in history.reports:
        echo(f"{url}  {state or ''}".rstrip())
    echo(f"\n{case.cause}\n" if case.cause else "")
    _print_history(history)
    if tf is not None:
        results = {d.environment.release: d.cases.get(case.id) for d in records.documents}
        for name in choice_names(tf, load_matrix(project.matrix)):
            result, where = results.get(name), name + f" with {profile}" * bool(profile)
            echo(f"\nOn {where}: {result.describe() if result else 'not measured'}")
    _print_variants(case, history)


def _show_api(
    project: Project, selector: str, script: bool, tf: str | None, profile: str | None
) -> None:
    from gradwatch.host.jobs.recorded import recorded_api
    from gradwatch.host.report.finding_script import finding_script
    from gradwatch.host.report.sweep import api_text, profile_text

    api = recorded_api(project, selector, tf, profile)
    if script:
        echo(finding_script(api.finding()).rstrip())
    else:
        echo(api.name, bold=True)
        echo("\n".join(api_text(api.name, api.documents)))
        for line in profile_text(api.name, api.documents, api.profiles):
            echo(line)


def _is_tensorflow_1(project: Project, tf: str | None) -> bool:
    if tf is None:
        return False
    choice, *others = parse_choices(tf, load_matrix(project.matrix))
    if others:
        raise UsageError("--script writes for one release. Name a single one with --tf.")
    return str(choice.tensorflow if isinstance(choice, Pinned) else choice).startswith("1.")


def _print_history(history: Story) -> None:
    echo(history.summary, bold=True)
    width = max((len(span.label) for span in history.ranges), default=0)
    for index, span in enumerate(history.ranges):
        if index:
            echo(f"  {'':{width}}  -- {history.label_of(history.transitions[index - 1])}", dim=True)
        echo(f"  {span.label:{width}}  {shorten(span.result.describe(), 200)}")
    for point in history.blocked:
        echo(f"  blocked on {point.environment.name}: {point.result.reason}")


def _print_variants(case: Case, history: Story) -> None:
    if case.no_workaround:
        echo(f"\nNo workaround: {case.no_workaround}")
    for variant in case.variants[1:]:
        label = role_label(variant)
        echo(f"\n{label} ({variant.name}): {history.coverage(variant.name)}", bold=True)
        echo(textwrap.indent(variant.code if variant.role == "fix" else variant.advice, "    "))
