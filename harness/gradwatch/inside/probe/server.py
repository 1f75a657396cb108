"""Answer the host's requests, one line each, until its end of the channel closes."""

import os
import platform
import shutil
import sys
import tempfile
import traceback
from typing import Any, Dict, List

from gradwatch.inside.intercept import preload
from gradwatch.inside.probe import child, supervise
from gradwatch.shared.protocol import wire
from gradwatch.shared.protocol.messages import Describe, Description, Fault

_preloaded: List[Any] = []


def main(scratch: str) -> None:
    tempfile.tempdir = scratch
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    channel = (requests.fileno(), replies.fileno())
    try:
        for line in requests:
            try:
                answer = wire.encode(_answer(wire.decode(line), scratch, channel), scratch)
            except Exception as error:
                traceback.print_exc()
                answer = wire.encode(Fault(f"{type(error).__name__}: {error}"), scratch)
            replies.write(f"\n{wire.REPLY_PREFIX}{answer}\n")
            replies.flush()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        # A normal exit would spend a second on tearing down TensorFlow's modules.
        os._exit(0)


def _answer(request: Any, scratch: str, channel: supervise.Channel) -> Any:
    if isinstance(request, Describe):
        return Description(platform.python_version(), _distributions())
    if request.fork and _preloaded != [request.modules]:
        preload.prepare_for_forking(lambda: child.import_libraries(request))
        child.import_handlers(request)
        _preloaded[:] = [request.modules]
    batch = request._replace(fork=request.fork and preload.can_fork())
    return supervise.run_batch(batch, scratch, channel)


def _distributions() -> Dict[str, str]:
    """Read each package's version from a folder's name: Python 3.6 has no importlib.metadata."""
    found: Dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in sorted(os.listdir(folder)):
            stem, extension = os.path.splitext(entry)
            if extension in (".dist-info", ".egg-info") and "-" in stem:
                name, version = stem.split("-")[:2]
                found.setdefault(name, version)
    return found
