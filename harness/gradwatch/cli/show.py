"""gradwatch show"""

import textwrap

import click

from gradwatch.catalog.case import Case
from gradwatch.catalog.script import standalone_script
from gradwatch.catalog.selection import is_api_name, select_case
from gradwatch.cli.common import catalogue_for, complete_case, echo, tf_option
from gradwatch.envs.matrix import Pinned, load_matrix
from gradwatch.envs.selection import choice_names, parse_choices
from gradwatch.errors import UsageError
from gradwatch.project import Project, find_project
from gradwatch.report.marks import ROLE_LABELS
from gradwatch.report.text import shorten
from gradwatch.results.history import History
from gradwatch.results.store import read_releases


@click.command("show")
@click.argument("selector", metavar="CASE|API", shell_complete=complete_case)
@click.option("--script", is_flag=True, help="Print a script that runs by itself on --tf.")
@tf_option("latest")
def command(selector: str, script: bool, tf: str | None) -> None:
    """Show a case's cause, ranges and workarounds, or what the sweep found of an API."""
    project = catalogue_for(find_project(), selector)
    if is_api_name(selector, project.cases):
        _show_api(project, selector, script, tf)
        return
    case = select_case(project.cases, selector)
    if script:
        echo(standalone_script(case, tensorflow_1=_is_tensorflow_1(project, tf)).rstrip())
        return
    documents = read_releases(project.results) if case.path.is_relative_to(project.cases) else []
    history = History(case.id, documents)
    echo(case.title, bold=True)
    echo("  ".join(filter(None, [case.id, case.kind, *case.upstream])))
    echo(f"\n{case.cause}\n" if case.cause else "")
    _print_history(history)
    if tf is not None:
        names = choice_names(tf, load_matrix(project.matrix))
        results = {document.name: document.cases.get(case.id) for document in documents}
        for name in names:
            result = results.get(name)
            echo(f"\nOn {name}: {result.describe() if result else 'not measured'}")
    _print_variants(case, history)


def _show_api(project: Project, selector: str, script: bool, tf: str | None) -> None:
    from gradwatch.jobs.recorded import recorded_api
    from gradwatch.report.finding_script import finding_script
    from gradwatch.report.sweep import api_text

    api = recorded_api(project, selector, tf)
    if script:
        echo(finding_script(api.finding()).rstrip())
    else:
        echo(api.name, bold=True)
        echo("\n".join(api_text(api.name, api.documents)))


def _is_tensorflow_1(project: Project, tf: str | None) -> bool:
    if tf is None:
        return False
    choice, *others = parse_choices(tf, load_matrix(project.matrix))
    if others:
        raise UsageError("--script writes for one release. Name a single one with --tf.")
    return str(choice.tensorflow if isinstance(choice, Pinned) else choice).startswith("1.")


def _print_history(history: History) -> None:
    echo(history.summary, bold=True)
    width = max((len(span.label) for span in history.ranges), default=0)
    for index, span in enumerate(history.ranges):
        if index:
            echo(f"  {'':{width}}  -- {history.transitions[index - 1].label}", dim=True)
        echo(f"  {span.label:{width}}  {shorten(span.result.describe(), 200)}")
    for point in history.blocked:
        echo(f"  blocked on {point.environment.name}: {point.result.reason}")


def _print_variants(case: Case, history: History) -> None:
    if case.no_workaround:
        echo(f"\nNo workaround: {case.no_workaround}")
    for variant in case.variants[1:]:
        label = ROLE_LABELS[variant.role]
        echo(f"\n{label} ({variant.name}): {history.coverage(variant.name)}", bold=True)
        echo(textwrap.indent(variant.code if variant.role == "fix" else variant.advice, "    "))
