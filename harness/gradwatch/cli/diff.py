"""gradwatch diff"""

from pathlib import Path

import click

from gradwatch.catalog.reader import read_case
from gradwatch.catalog.selection import case_files
from gradwatch.cli.common import complete_release, echo, echo_json, json_option
from gradwatch.envs.matrix import Pinned, load_matrix
from gradwatch.envs.selection import parse_choices
from gradwatch.errors import ExitStatus, UsageError
from gradwatch.project import Project, find_project, shipped_project
from gradwatch.report import upgrade
from gradwatch.results.records import Document
from gradwatch.results.store import read_baseline, read_document
from gradwatch.results.upgrade import differences


@click.command("diff")
@click.argument("old", shell_complete=complete_release)
@click.argument("new", shell_complete=complete_release)
@click.option("--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text")
@click.option("--markdown", is_flag=True, help="The same as --format markdown.")
@json_option
def command(old: str, new: str, form: str, markdown: bool, as_json: bool) -> ExitStatus:
    """Show what moving from OLD to NEW breaks, changes and fixes: releases or results files."""
    project = find_project()
    before, after = _document(project, old), _document(project, new)
    paths = case_files(shipped_project().cases) | case_files(project.cases)
    differing = [item.id for item in differences(before, after, {}) if item.id in paths]
    found = differences(before, after, {i: read_case(paths[i], i) for i in differing})
    if as_json or form == "json":
        echo_json(upgrade.as_json(before, after, found))
    else:
        render = upgrade.as_markdown if markdown or form == "markdown" else upgrade.as_text
        echo("\n".join(render(before, after, found)))
    return ExitStatus.FINDING if any(item.effect == "broke" for item in found) else ExitStatus.OK


def _document(project: Project, text: str) -> Document:
    if text.endswith(".json") or Path(text).is_file():
        return read_document(Path(text))
    if document := read_baseline(project.results, text):
        return document
    choice, *others = parse_choices(text, load_matrix(project.matrix))
    if others:
        raise UsageError(f"'{text}' names several releases. Give one, such as 2.15.")
    name = choice.name if isinstance(choice, Pinned) else str(choice)
    if document := read_baseline(project.results, name):
        return document
    raise UsageError(
        f"No results are recorded for {name}. Make them with "
        f"`gradwatch run --tf {name} --output DIR`, and pass DIR/{name}.json."
    )
