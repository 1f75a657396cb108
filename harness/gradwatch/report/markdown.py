"""The compatibility report, written to be read on GitHub."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from gradwatch.catalog.case import Case
from gradwatch.report.marks import MARKS, ROLE_LABELS, mark_of
from gradwatch.report.text import count, markdown_code, markdown_link, markdown_text, shorten
from gradwatch.results.history import History
from gradwatch.results.records import Document

_MESSAGE_WIDTH = 200


def markdown_report(
    cases: Sequence[Case], documents: Sequence[Document], folder: Path | None = None
) -> str:
    """With the `folder` that the report will be in, each case links to its file."""
    families = [(name, list(group)) for name, group in itertools.groupby(cases, _family)]
    lines = [
        "# TensorFlow gradient compatibility\n",
        "<!-- Written by `gradwatch report` from recorded results; do not edit. -->\n",
        f"{count(len(cases), 'case')} on {count(len(documents), 'environment')}. "
        "Every mark comes from a real run.\n",
        " · ".join(f"[{markdown_text(name)}](#{_anchor(name)})" for name, _ in families) + "\n",
        "## Grid\n",
        _legend(cases, documents),
    ]
    for name, group in families:
        lines += [f'\n### <a name="{_anchor(name)}"></a>{markdown_text(name)}\n']
        lines += _grid(group, documents)
    lines.append("\n## Cases")
    for case in cases:
        lines += _section(case, History(case.id, documents), folder)
    return "\n".join(lines) + "\n"


def _family(case: Case) -> str:
    return case.family or "cases"


def _anchor(name: str) -> str:
    return re.sub(r"[^\w]", "-", name.lower())


def _legend(cases: Sequence[Case], documents: Sequence[Document]) -> str:
    used = {mark_of(document.cases.get(case.id)) for document in documents for case in cases}
    marks = [mark for mark in MARKS.values() if mark in used]
    return "; ".join(f"{markdown_code(m.symbol) or 'blank'} {m.meaning}" for m in marks) + "."


def _grid(cases: Sequence[Case], documents: Sequence[Document]) -> Iterator[str]:
    yield "| Case | " + " | ".join(markdown_text(document.name) for document in documents) + " |"
    yield "|---|" + ":-:|" * len(documents)
    for case in cases:
        marks = [mark_of(document.cases.get(case.id)) for document in documents]
        cells = [
            f"**{m.symbol}**" if m.symbol.isalpha() or m.symbol == "!" else m.symbol for m in marks
        ]
        name = markdown_text(case.id.rpartition("/")[2])
        yield f"| [{name}](#{_anchor(case.id)}) | " + " | ".join(cells) + " |"


def _section(case: Case, history: History, folder: Path | None) -> Iterator[str]:
    yield f'\n### <a name="{_anchor(case.id)}"></a>{markdown_text(case.title)}\n'
    name = markdown_code(case.id)
    if folder is not None:
        name = f"[{name}]({quote(Path(os.path.relpath(case.path, folder)).as_posix())})"
    yield " · ".join(filter(None, [name, case.kind, *map(markdown_link, case.upstream)])) + "\n"
    yield f"**{markdown_text(history.summary[0].upper() + history.summary[1:])}.**\n"
    if history.ranges:
        yield "| Releases | What `repro` does | Transition |\n|---|---|---|"
        arrivals = ["", *(transition.label for transition in history.transitions)]
        for span, arrival in zip(history.ranges, arrivals, strict=True):
            observed = markdown_code(shorten(span.result.describe(), _MESSAGE_WIDTH))
            yield f"| {markdown_text(span.label)} | {observed} | {markdown_text(arrival)} |"
        yield ""
    for point in history.blocked:
        reason = markdown_text(point.result.reason or "")
        yield f"- Blocked on {markdown_text(point.environment.name)}: {reason}"
    if case.no_workaround:
        yield f"- **No workaround.** {markdown_text(case.no_workaround)}"
    for variant in case.variants[1:]:
        yield (
            f"- **{ROLE_LABELS[variant.role]}** {markdown_code(variant.name)} "
            f"({markdown_text(str(history.coverage(variant.name)))}): "
            f"{markdown_text(variant.advice)}"
        ).rstrip(": ")
