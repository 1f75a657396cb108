"""The compatibility report, written to be read on GitHub."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from gradwatch.host.catalog.case import Case
from gradwatch.host.files import relative_path
from gradwatch.host.report.marks import MARKS, mark_of, role_label
from gradwatch.host.report.text import count, markdown_code, markdown_link, markdown_text, shorten
from gradwatch.host.results.records import Document
from gradwatch.host.results.story import Records, Story, upstream_lists

_MESSAGE_WIDTH = 200
# GitHub renders no more than 500 KiB of a file.
_PAGE_BYTES = 480 * 1024
OUR_MARK = "<!-- Written by `gradwatch report` from recorded results; do not edit. -->"


def markdown_report(
    cases: Sequence[Case],
    documents: Sequence[Document],
    folder: Path | None = None,
    records: Records | None = None,
) -> str:
    """With the `folder` that the report will be in, each case links to its file."""
    stories = [Story(case, records or Records(documents)) for case in cases]
    lines = [*_front(stories, documents, {}), "\n## Cases"]
    lines += [line for story in stories for line in _section(story, folder)]
    return "\n".join(lines) + "\n"


def markdown_pages(cases: Sequence[Case], records: Records, path: Path) -> dict[Path, str]:
    """The report at `path`. Once GitHub would not render it, the cases get pages of their own."""
    folder = path.resolve().parent
    whole = markdown_report(cases, records.documents, folder, records)
    if len(whole.encode()) <= _PAGE_BYTES:
        return {path: whole}
    stories = [Story(case, records) for case in cases]
    pages: list[str] = []
    homes: dict[str, str] = {}
    for story in stories:
        section = "\n".join(_section(story, folder)) + "\n"
        if not pages or len((pages[-1] + section).encode()) > _PAGE_BYTES:
            pages.append(f"# Cases, part {len(pages) + 1}\n\n{OUR_MARK}\n")
        pages[-1] += section
        homes[story.case.id] = part_path(path, len(pages)).name
    front = "\n".join(_front(stories, records.documents, homes)) + "\n"
    return {path: front} | {part_path(path, n): page for n, page in enumerate(pages, start=1)}


def part_path(report: Path, number: int | str) -> Path:
    return report.with_name(f"{report.stem}-{number}{report.suffix}")


def _front(
    stories: Sequence[Story], documents: Sequence[Document], homes: Mapping[str, str]
) -> Iterator[str]:
    def link(case: Case, text: str) -> str:
        return f"[{markdown_text(text)}]({quote(homes.get(case.id, ''))}#{_anchor(case.id)})"

    cases = [story.case for story in stories]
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
    if differing := [(story, *each) for story in stories for each in story.in_profiles]:
        yield "\n## Where a profile changes the verdict\n"
        yield "| Case | Profile | There |\n|---|---|---|"
        for story, profile, span in differing:
            there = markdown_text(f"{span.result.verdict} on {span.label}")
            yield f"| {link(story.case, story.case.id)} | {markdown_text(profile)} | {there} |"
    for heading, rows in upstream_lists(stories).items():
        yield f"\n## {heading} ({len(rows)})\n\n| Case | Reports | Measured |\n|---|---|---|"
        for story, urls in rows:
            states = dict(story.reports)
            reports = "; ".join(f"{markdown_link(url)}, {states[url]}" for url in urls)
            measured = markdown_text(story.summary)
            yield f"| {link(story.case, story.case.id)} | {reports} | {measured} |"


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
        cells = [
            f"**{m.symbol}**" if m.symbol.isalpha() or m.symbol == "!" else m.symbol for m in marks
        ]
        yield f"| {link(case, case.id.rpartition('/')[2])} | " + " | ".join(cells) + " |"


def _section(history: Story, folder: Path | None) -> Iterator[str]:
    case = history.case
    yield f'\n### <a name="{_anchor(case.id)}"></a>{markdown_text(case.title)}\n'
    name = markdown_code(case.id)
    if folder is not None:
        name = f"[{name}]({quote(Path(relative_path(case.path, folder)).as_posix())})"
    yield " · ".join(filter(None, [name, case.kind, *map(markdown_link, case.upstream)])) + "\n"
    yield f"**{markdown_text(history.summary[0].upper() + history.summary[1:])}.**\n"
    if history.ranges:
        yield "| Releases | What `repro` does | Transition |\n|---|---|---|"
        arrivals = ["", *map(history.label_of, history.transitions)]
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
            f"- **{role_label(variant)}** {markdown_code(variant.name)} "
            f"({markdown_text(str(history.coverage(variant.name)))}): "
            f"{markdown_text(variant.advice)}"
        ).rstrip(": ")
