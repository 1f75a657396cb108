"""An upgrade's differences as text, Markdown or JSON."""

import itertools
from collections.abc import Iterator, Sequence

from gradwatch.report.text import markdown_code, markdown_text, shorten
from gradwatch.results.history import moved_libraries
from gradwatch.results.records import Document
from gradwatch.results.upgrade import HEADINGS, Difference

_WIDTH = 160


def as_text(old: Document, new: Document, found: Sequence[Difference]) -> Iterator[str]:
    yield _title(old, new)
    for heading, group in _sections(found):
        yield f"\n{heading}"
        for item in group:
            yield f"  {item.id}{'  [silently wrong]' * item.is_silent}"
            yield from (f"      {label}: {text}" for label, text in _facts(old, new, item))
            yield f"      workaround: {item.workaround}"
    if not found:
        yield "No measured case differs."


def as_markdown(old: Document, new: Document, found: Sequence[Difference]) -> Iterator[str]:
    yield f"## {markdown_text(_title(old, new))}"
    for heading, group in _sections(found):
        yield f"\n### {heading}\n"
        for item in group:
            title = f": {markdown_text(item.case.title)}" if item.case else ""
            yield f"- {'**Silently wrong:** ' * item.is_silent}{markdown_code(item.id)}{title}"
            for label, text in _facts(old, new, item):
                yield f"  - On {markdown_text(label)}: {markdown_code(text)}"
            yield f"  - Workaround: {markdown_text(item.workaround)}"
    if not found:
        yield "\nNo measured case differs."


def as_json(old: Document, new: Document, found: Sequence[Difference]) -> dict[str, object]:
    return {
        "old": old.environment,
        "new": new.environment,
        "differences": [
            {
                "id": item.id,
                "title": item.case.title if item.case else None,
                "effect": item.effect,
                "silent": item.is_silent,
                "before": item.before,
                "after": item.after,
                "workaround": item.workaround,
            }
            for item in found
        ],
    }


def _title(old: Document, new: Document) -> str:
    before, after = (doc.environment.packages.get("tensorflow", doc.name) for doc in (old, new))
    moved = moved_libraries(old.environment, new.environment)
    return f"TensorFlow {before} to {after}" + (f" ({', '.join(moved)})" if moved else "")


def _sections(found: Sequence[Difference]) -> Iterator[tuple[str, list[Difference]]]:
    for effect, items in itertools.groupby(found, lambda item: item.effect):
        group = list(items)
        yield f"{HEADINGS[effect]} ({len(group)})", group


def _facts(old: Document, new: Document, item: Difference) -> Iterator[tuple[str, str]]:
    yield old.name, shorten(item.before.describe(), _WIDTH)
    yield new.name, shorten(item.after.describe(), _WIDTH)
    for name in item.lost_workarounds:
        yield new.name, f"{name} no longer works"
