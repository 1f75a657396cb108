"""Live progress of a run: a bar on a terminal, a line for each environment elsewhere."""

import contextlib
import sys
from collections.abc import Iterator

from gradwatch.host.cli.common import say
from gradwatch.host.report import sweep
from gradwatch.host.report.terminal import tally
from gradwatch.host.report.text import printable
from gradwatch.host.results.records import Document
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.runner.schedule import ProgressListener


def _summary(document: Document | SweepDocument) -> str:
    counts = tally([document]) if isinstance(document, Document) else sweep.tally(document)
    return f"{document.name}: {counts}"


@contextlib.contextmanager
def progress() -> Iterator[ProgressListener]:
    if not sys.stderr.isatty():
        yield ProgressListener(say=say, finished=lambda document: say(_summary(document)))
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), label)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def note(message: str) -> None:
            bar.console.print(printable(message), markup=False, highlight=False, emoji=False)

        yield ProgressListener(
            say=note,
            planned=lambda steps: bar.update(task, total=steps),
            advanced=lambda label: bar.update(task, advance=1, description=printable(label)),
            finished=lambda document: note(_summary(document)),
        )
