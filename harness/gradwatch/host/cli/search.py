"""gradwatch search"""

import shlex
import sys

import click

from gradwatch.host.cli.common import echo, echo_json, json_option, profile_option, say, tf_option
from gradwatch.host.envs.selection import recorded_profile
from gradwatch.host.errors import ExitStatus, UsageError
from gradwatch.host.files import MIB, SOURCE_LIMIT, decode
from gradwatch.host.jobs.search import ApiHit, CaseHit, Hits, search
from gradwatch.host.project import find_project
from gradwatch.host.report.case import basis_of
from gradwatch.host.report.headlines import headline
from gradwatch.host.results.upgrade import advice_for

_FINDINGS_BESIDE_CASES = 3


@click.command("search")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@tf_option("all")
@profile_option
@click.option("--apis", is_flag=True, help="List the sweep's APIs and findings, and not cases.")
@click.option("-n", "--limit", default=8, type=click.IntRange(min=1), help="Most results.  [8]")
@json_option
def command(
    words: tuple[str, ...],
    tf: str | None,
    profiles: tuple[str, ...],
    apis: bool,
    limit: int,
    as_json: bool,
) -> ExitStatus:
    """Find cases for words, a link, an error message or a traceback; - reads standard input."""
    project = find_project()
    profile = recorded_profile(project, profiles, tf)
    hits = search(project, _read_query(words), tf, profile)
    if apis:
        hits = Hits([], hits.apis[:limit], [])
    else:
        faulty = [hit for hit in hits.apis[:limit] if hit.items and not as_json]
        hits = Hits(hits.cases[:limit], faulty[:_FINDINGS_BESIDE_CASES], hits.symptoms)
    if as_json:
        echo_json([*map(_case_row, hits.cases), *map(_api_row, hits.apis)])
    elif hits.cases or hits.apis:
        _print(hits)
    if not (hits.cases or hits.apis):
        (say if as_json else echo)("no match. Try other words, or: gradwatch why SCRIPT")
    return ExitStatus.OK if hits.cases or hits.apis else ExitStatus.FINDING


def _read_query(words: tuple[str, ...]) -> str:
    if words != ("-",):
        return " ".join(words)
    data = sys.stdin.buffer.read(SOURCE_LIMIT + 1)
    if len(data) > SOURCE_LIMIT:
        raise UsageError(f"The text is over {SOURCE_LIMIT // MIB} MiB. Pass just the error.")
    return decode(data, errors="replace")


def _case_row(hit: CaseHit) -> dict[str, object]:
    case = hit.history.case
    command = f"run {shlex.quote(case.id)}"
    return {
        **case.summary(),
        "range": headline(hit.history),
        "workaround": advice_for(case, hit.answer.result) if hit.answer else None,
        "keras_advice": hit.history.keras_advice,
        "basis": basis_of(hit.environment, hit.answer, command) if hit.environment else None,
    }


def _api_row(hit: ApiHit) -> dict[str, object]:
    findings = [
        {
            "title": item.headline,
            "outcomes": item.outcomes,
            "modes": item.modes,
            "dtypes": item.dtypes,
        }
        for item in hit.items
    ]
    return {
        "id": hit.api,
        "api": hit.api,
        "release": hit.release,
        "findings": findings,
        "inferred_from": hit.inferred_from,
    }


def _print(hits: Hits) -> None:
    for symptom in hits.symptoms[:1]:
        echo(symptom.advice)
        echo(f"To find the line in your own code: {symptom.command}\n", bold=True)
    for hit, row in zip(hits.cases, map(_case_row, hits.cases), strict=True):
        echo(f"{row['id']}: {row['title']}", bold=True)
        echo(f"    {row['range']}")
        if row["basis"]:
            echo(f"    On {hit.environment}: {'affected, ' if hit.answer else ''}{row['basis']}")
        if row["keras_advice"]:
            echo(f"    {row['keras_advice']}")
        echo(f"    Workaround: {row['workaround']}\n" if row["workaround"] else "")
    for api in hits.apis:
        source = f"{api.inferred_from}, inferred for " if api.inferred_from else ""
        echo(f"{api.api}, in the sweep of {source}{api.release}", bold=True)
        echo("".join(f"    {item.headline}\n" for item in api.items) or "    no check failed\n")
    first = hits.cases[0].history.case.id if hits.cases else hits.apis[0].api
    echo(f"For the details: gradwatch show {first}")
