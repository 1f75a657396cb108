"""The process that does a batch's tasks, and leaves what it finds in files for its supervisor."""

import contextlib
import functools
import importlib
import itertools
import os
import sys
import tempfile
import traceback
from typing import Any

from gradwatch.inside.intercept import setup
from gradwatch.inside.probe import processes
from gradwatch.shared.protocol import wire
from gradwatch.shared.protocol.messages import (
    Batch,
    CheckCall,
    Fault,
    ListApis,
    RunScript,
    RunVariant,
)

# Each of these modules has `run(task, outbox)`, and is imported only when it is needed.
_HANDLERS = {
    RunVariant: "gradwatch.inside.probe.variant",
    RunScript: "gradwatch.inside.probe.script",
    CheckCall: "gradwatch.inside.probe.apis",
    ListApis: "gradwatch.inside.probe.apis",
}
IMPORTING = "importing"
# The exit status of a child that could not write its result, as on a full disk.
COULD_NOT_WRITE = 174
_PROGRESS_BYTES = 512
_enable_eager_execution_once = functools.lru_cache()(setup.enable_eager_execution)


class Outbox:
    """Keeps a task's progress and result in files, so that they survive a crash."""

    def __init__(self, folder: str) -> None:
        self.folder, self._pid, self._task = folder, os.getpid(), 0
        self._progress = os.open(os.path.join(folder, "progress"), os.O_WRONLY)
        self._steps = itertools.count()

    def begin(self, task: int) -> None:
        self._task = task
        self.progress("")

    def progress(self, label: str) -> None:
        """Restart the time limit. Each line is numbered, so a repeated label counts too."""
        line = f"{self._task} {next(self._steps)} {label}"
        os.lseek(self._progress, 0, os.SEEK_SET)
        os.write(self._progress, line.encode().ljust(_PROGRESS_BYTES))

    def publish(self, result: Any) -> None:
        # If the task has forked, only the original process publishes.
        if os.getpid() == self._pid:
            partial = os.path.join(self.folder, "partial")
            with open(partial, "w") as stream:
                stream.write(wire.encode(result, self.folder))
            os.replace(partial, os.path.join(self.folder, f"result-{self._task}"))


def main(folder: str) -> None:
    """The entry point of a child that is started as a new interpreter."""
    with open(os.path.join(folder, "request")) as request:
        work(wire.decode(request.read()), folder)


def work(batch: Batch, folder: str) -> None:
    """Do the batch's tasks, and then end this process."""
    status = 0
    try:
        outbox = Outbox(folder)
        try:
            outbox.progress(IMPORTING)
            _isolate(folder)
            import_libraries(batch)
            for index, task in enumerate(batch.tasks):
                outbox.begin(index)
                importlib.import_module(_HANDLERS[type(task)]).run(task, outbox)
            with contextlib.suppress(Exception):
                sys.stdout.flush()
        except BaseException as error:
            traceback.print_exc()
            outbox.publish(Fault(f"{type(error).__name__}: {error}"))
    except OSError:
        status = COULD_NOT_WRITE
    finally:
        os._exit(status)


def import_libraries(batch: Batch) -> None:
    # Eager mode comes first: it cannot be enabled once an import has used the default graph.
    if batch.eager:
        _enable_eager_execution_once()
    for name in batch.modules:
        importlib.import_module(name)


def import_handlers(batch: Batch) -> None:
    for task in batch.tasks:
        importlib.import_module(_HANDLERS[type(task)])


def _isolate(folder: str) -> None:
    """Give this process its own group, output file, working folder and temporary folder."""
    processes.start_own_group()
    output = os.open(os.path.join(folder, "output"), os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.chdir(os.path.join(folder, "work"))
    os.environ["TMPDIR"] = tempfile.tempdir = os.path.join(folder, "tmp")
