"""The compatibility report, written to be read on GitHub."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from gradwatch.host.catalog.case import Case
from gradwatch.host.files import relative_path
from gradwatch.host.report.headlines import headline, transition_label
from gradwatch.host.report.keras_table import keras_table
from gradwatch.host.report.marks import MARKS, GridMark, mark_of, role_label
from gradwatch.host.report.text import count, markdown_code, markdown_link, markdown_text, shorten
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.case_history import CaseHistory, upstream_lists
from gradwatch.host.results.records import Document

_MESSAGE_WIDTH = 200
# GitHub renders no more than 500 KiB of a file.
_PAGE_BYTES = 480 * 1024
OUR_MARK = "<!-- Written by `gradwatch report` from recorded results; do not edit. -->"


def markdown_report(cases: Sequence[Case], archive: Archive, folder: Path | None = None) -> str:
    """Return the report. Given the `folder` that it will be in, each case links to its file."""
    histories = [CaseHistory(case, archive) for case in cases]
    lines = [*_front(histories, archive.documents, {}), "\n## Cases"]
    lines += [line for history in histories for line in _section(history, folder)]
    return "\n".join(lines) + "\n"


def markdown_pages(cases: Sequence[Case], archive: Archive, path: Path) -> dict[Path, str]:
    """Return the report by path. If it is too long for GitHub, the cases get pages of their own."""
    folder = path.resolve().parent
    whole = markdown_report(cases, archive, folder)
    if len(whole.encode()) <= _PAGE_BYTES:
        return {path: whole}
    histories = [CaseHistory(case, archive) for case in cases]
    pages: list[str] = []
    homes: dict[str, str] = {}
    for history in histories:
        section = "\n".join(_section(history, folder)) + "\n"
        if not pages or len((pages[-1] + section).encode()) > _PAGE_BYTES:
            pages.append(f"# Cases, part {len(pages) + 1}\n\n{OUR_MARK}\n")
        pages[-1] += section
        homes[history.case.id] = part_path(path, len(pages)).name
    front = "\n".join(_front(histories, archive.documents, homes)) + "\n"
    return {path: front} | {part_path(path, n): page for n, page in enumerate(pages, start=1)}


def part_path(report: Path, number: int | str) -> Path:
    return report.with_name(f"{report.stem}-{number}{report.suffix}")


def _front(
    histories: Sequence[CaseHistory], documents: Sequence[Document], homes: Mapping[str, str]
) -> Iterator[str]:
    def link(case: Case, text: str) -> str:
        return f"[{markdown_text(text)}]({quote(homes.get(case.id, ''))}#{_anchor(case.id)})"

    cases = [history.case for history in histories]
    families = [(name, list(group)) for name, group in itertools.groupby(cases, _family)]
    yield "# TensorFlow gradient compatibility\n"
    yield f"{OUR_MARK}\n"
    yield (
        f"{count(len(cases), 'case')} on {count(len(documents), 'environment')}. "
        "Every mark comes from a real run.\n"
    )
    yield " · ".join(f"[{markdown_text(name)}](#{_anchor(name)})" for name, _ in families) + "\n"
    yield from ("## Grid\n", _legend(cases, documents))
    for name, group in families:
        yield f'\n### <a name="{_anchor(name)}"></a>{markdown_text(name)}\n'
        yield from _grid(group, documents, link)
    yield from _by_keras(histories, link)
    if differing := [(history, *each) for history in histories for each in history.in_profiles]:
        yield "\n## Where a profile changes the verdict\n"
        yield "| Case | Profile | There |\n|---|---|---|"
        for history, profile, span in differing:
            there = markdown_text(f"{span.result.verdict} on {span.label}")
            yield f"| {link(history.case, history.case.id)} | {markdown_text(profile)} | {there} |"
    for heading, rows in upstream_lists(histories).items():
        yield f"\n## {heading} ({len(rows)})\n\n| Case | Reports | Measured |\n|---|---|---|"
        for history, urls in rows:
            states = dict(history.reports)
            reports = "; ".join(f"{markdown_link(url)}, {states[url]}" for url in urls)
            measured = markdown_text(headline(history))
            yield f"| {link(history.case, history.case.id)} | {reports} | {measured} |"


def _by_keras(histories: Sequence[CaseHistory], link: Callable[[Case, str], str]) -> Iterator[str]:
    table = keras_table(histories)
    if table.rows:
        yield f"\n## Where Keras decides ({len(table.rows)})\n"
        yield (
            "From TensorFlow 2.16, these cases follow the release of Keras, with any TensorFlow "
            "that accepts it.\n"
        )
        yield "| Case | " + " | ".join(table.releases) + " |\n|---|" + ":-:|" * len(table.releases)
        for history, marks in table.rows:
            yield f"| {link(history.case, history.case.id)} | {_cells(marks)} |"
    if table.with_both:
        yield f"\n## Where both TensorFlow and Keras matter ({len(table.with_both)})\n"
        yield "| Case | Measured |\n|---|---|"
        for history in table.with_both:
            yield f"| {link(history.case, history.case.id)} | {markdown_text(headline(history))} |"


def _cells(marks: Sequence[GridMark]) -> str:
    return " | ".join(
        f"**{m.symbol}**" if m.symbol.isalpha() or m.symbol == "!" else m.symbol for m in marks
    )


def _family(case: Case) -> str:
    return case.family or "cases"


def _anchor(name: str) -> str:
    return re.sub(r"[^\w]", "-", name.lower())


def _legend(cases: Sequence[Case], documents: Sequence[Document]) -> str:
    used = {mark_of(document.cases.get(case.id)) for document in documents for case in cases}
    marks = [mark for mark in MARKS.values() if mark in used]
    return "; ".join(f"{markdown_code(m.symbol) or 'blank'} {m.meaning}" for m in marks) + "."


def _grid(
    cases: Sequence[Case], documents: Sequence[Document], link: Callable[[Case, str], str]
) -> Iterator[str]:
    yield "| Case | " + " | ".join(markdown_text(document.name) for document in documents) + " |"
    yield "|---|" + ":-:|" * len(documents)
    for case in cases:
        marks = [mark_of(document.cases.get(case.id)) for document in documents]
        yield f"| {link(case, case.id.rpartition('/')[2])} | {_cells(marks)} |"


def _section(history: CaseHistory, folder: Path | None) -> Iterator[str]:
    case = history.case
    yield f'\n### <a name="{_anchor(case.id)}"></a>{markdown_text(case.title)}\n'
    name = markdown_code(case.id)
    if folder is not None:
        name = f"[{name}]({quote(Path(relative_path(case.path, folder)).as_posix())})"
    yield " · ".join(filter(None, [name, case.kind, *map(markdown_link, case.upstream)])) + "\n"
    summary = headline(history)
    yield f"**{markdown_text(summary[0].upper() + summary[1:])}.**\n"
    if history.keras_advice:
        yield f"{markdown_text(history.keras_advice)}\n"
    timeline = history.deciding
    if timeline.ranges:
        yield "| Releases | What `repro` does | Transition |\n|---|---|---|"
        arrivals = ["", *(transition_label(timeline, each) for each in timeline.transitions)]
        for span, arrival in zip(timeline.ranges, arrivals, strict=True):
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
            f"- **{role_label(variant)}** {markdown_code(variant.name)} "
            f"({markdown_text(str(timeline.coverage(variant.name)))}): "
            f"{markdown_text(variant.advice)}"
        ).rstrip(": ")
