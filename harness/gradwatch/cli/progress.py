"""Live progress of a run: a bar on a terminal, a line for each environment elsewhere."""

import contextlib
import sys
from collections.abc import Iterator

from gradwatch.cli.common import say
from gradwatch.report.terminal import tally
from gradwatch.report.text import printable
from gradwatch.results.records import Document
from gradwatch.runner.schedule import Listener


def _summary(document: Document) -> str:
    return f"{document.name}: {tally([document])}"


@contextlib.contextmanager
def progress(total: int) -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield Listener(say=say, environment_done=lambda document: say(_summary(document)))
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), label)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=total)

        def note(message: str) -> None:
            bar.console.print(printable(message), markup=False, highlight=False, emoji=False)

        yield Listener(
            say=note,
            case_done=lambda name, case, result: bar.update(
                task, advance=1, description=printable(f"{name} {case.id}")
            ),
            environment_done=lambda document: note(_summary(document)),
        )
