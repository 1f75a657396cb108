"""gradwatch search"""

import sys
from collections.abc import Sequence

import click

from gradwatch.catalog.case import Case
from gradwatch.catalog.selection import case_files, select_cases
from gradwatch.cli.common import echo, echo_json, json_option, say, tf_option
from gradwatch.envs.matrix import load_matrix
from gradwatch.envs.selection import recorded_names
from gradwatch.errors import ExitStatus, UsageError
from gradwatch.files import MIB, SOURCE_LIMIT, decode
from gradwatch.project import Project, find_project, shipped_project
from gradwatch.results.history import History
from gradwatch.results.records import CaseResult, Document
from gradwatch.results.store import read_releases
from gradwatch.results.upgrade import advice_for
from gradwatch.search.ranking import names_lost_gradient, search


@click.command("search")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@tf_option("all")
@click.option("-n", "--limit", default=8, type=click.IntRange(min=1), help="Most results.  [8]")
@json_option
def command(words: tuple[str, ...], tf: str | None, limit: int, as_json: bool) -> ExitStatus:
    """Find cases for a few words, an error message or a traceback; - reads standard input."""
    query = _read_query(words)
    found: dict[str, tuple[Case, History, CaseResult | None]] = {}
    for project in _catalogues():
        documents = read_releases(project.results)
        chosen = documents
        cases = select_cases(project.cases)
        if tf is not None:
            names = recorded_names(
                tf, load_matrix(shipped_project().matrix), [d.name for d in documents]
            )
            chosen = [document for document in documents if document.name in names]
            cases = [case for case in cases if _affected(case, chosen)]
        # The user's message may be worded as on any release; --tf only narrows the cases.
        for case in search(query, cases, documents):
            found.setdefault(case.id, (case, History(case.id, documents), _affected(case, chosen)))
    rows = [
        {
            **case.summary(),
            "range": history.summary,
            "workaround": advice_for(case, result) if result else None,
        }
        for case, history, result in list(found.values())[:limit]
    ]
    if as_json:
        echo_json(rows)
    else:
        _print(rows, names_lost_gradient(query))
    if not rows:
        (say if as_json else echo)("no match. Try fewer words, or: gradwatch why SCRIPT")
    return ExitStatus.OK if rows else ExitStatus.FINDING


def _catalogues() -> list[Project]:
    """A team's own cases first, then the shipped ones."""
    own, shipped = find_project(), shipped_project()
    return [own, shipped] if own.cases != shipped.cases and case_files(own.cases) else [shipped]


def _read_query(words: tuple[str, ...]) -> str:
    if words != ("-",):
        return " ".join(words)
    data = sys.stdin.buffer.read(SOURCE_LIMIT + 1)
    if len(data) > SOURCE_LIMIT:
        raise UsageError(f"The text is over {SOURCE_LIMIT // MIB} MiB. Pass just the error.")
    return decode(data, errors="replace")


def _affected(case: Case, documents: Sequence[Document]) -> CaseResult | None:
    results = (document.cases.get(case.id) for document in reversed(documents))
    return next((result for result in results if result and result.verdict == "affected"), None)


def _print(rows: Sequence[dict[str, object]], lost_gradient: bool) -> None:
    if lost_gradient:
        echo("This is how an optimizer reports any None gradient; the commonest causes follow.")
        echo("To find the line in your own code: gradwatch why SCRIPT\n", bold=True)
    for row in rows:
        echo(f"{row['id']}: {row['title']}", bold=True)
        echo(f"    {row['range']}")
        echo(f"    Workaround: {row['workaround']}\n" if row["workaround"] else "")
    if rows:
        echo(f"For the code: gradwatch show {rows[0]['id']}")
