"""gradwatch list"""

import click

from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.cli.common import complete_case, echo, echo_json, json_option
from gradwatch.host.project import find_project


@click.command("list")
@click.argument("selectors", metavar="[CASE]...", nargs=-1, shell_complete=complete_case)
@json_option
def command(selectors: tuple[str, ...], as_json: bool) -> None:
    """List the cases, or those of some families or paths."""
    cases = select_cases(find_project().cases, selectors)
    if as_json:
        echo_json([case.summary() for case in cases])
        return
    width = max(len(case.id) for case in cases)
    echo("\n".join(f"{case.id:{width}}  {case.kind or '':13}  {case.title}" for case in cases))
