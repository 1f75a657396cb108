"""The case-by-release grid, for a terminal."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from gradwatch.host.report.marks import MARKS, GridMark, mark_of
from gradwatch.host.report.text import printable
from gradwatch.host.results.records import VERDICTS, Document

_NARROW_FROM = 10


def tally(documents: Sequence[Document]) -> str:
    results = [result for document in documents for result in document.cases.values()]
    verdicts = Counter(result.verdict for result in results)
    cached = sum(result.cached for result in results)
    counts = ", ".join(f"{verdicts[name]} {name}" for name in VERDICTS if verdicts[name])
    return counts + (f" ({cached} cached)" if cached else "")


def grid(documents: Sequence[Document], paint: Callable[..., str]) -> Iterator[str]:
    ids = sorted({case_id for document in documents for case_id in document.cases})
    indent = max((len(printable(case_id)) for case_id in ids), default=0) + 1
    headings = [_heading(document.name, len(documents) >= _NARROW_FROM) for document in documents]
    widths = [max(map(len, heading)) + 1 for heading in headings]
    for row in zip(*headings, strict=True):
        if any(row):
            yield paint(" " * indent + "".join(map(str.rjust, row, widths)), bold=True)
    used: set[GridMark] = set()
    for case_id in ids:
        marks = [mark_of(document.cases.get(case_id)) for document in documents]
        used.update(marks)
        cells = (paint(m.symbol.rjust(w), fg=m.colour) for m, w in zip(marks, widths, strict=True))
        yield printable(case_id).ljust(indent) + "".join(cells)
    yield ""
    yield "   ".join(f"{m.symbol} {m.meaning}" for m in MARKS.values() if m in used).strip()


def _heading(name: str, narrow: bool) -> tuple[str, str]:
    """Many releases fit when the minor number stands under the major."""
    release = re.fullmatch(r"(\d+\.)(\d+)", name)
    return (release[1], release[2]) if narrow and release else ("", printable(name))
