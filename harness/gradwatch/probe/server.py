"""Answer the host's requests, one JSON line each, until its end of the channel closes."""

import json
import os
import platform
import shutil
import sys
import tempfile
import traceback
from typing import Any, Dict

from gradwatch.probe import preload, supervise

# Whatever else reaches the channel, from a sitecustomize for example, lacks this prefix.
REPLY_PREFIX = "gradwatch-reply "


def main(scratch: str) -> None:
    tempfile.tempdir = scratch
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    channel = (requests.fileno(), replies.fileno())
    try:
        for line in requests:
            try:
                reply = _answer(json.loads(line), scratch, channel)
            except Exception as error:
                traceback.print_exc()
                reply = {"fault": f"{type(error).__name__}: {error}"}
            replies.write("\n" + REPLY_PREFIX + json.dumps(reply) + "\n")
            replies.flush()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        # Tearing down TensorFlow's modules would take a second.
        os._exit(0)


def _answer(request: Dict[str, Any], scratch: str, channel: supervise.Channel) -> Dict[str, Any]:
    if request["task"] == "describe":
        return {"python": platform.python_version(), "distributions": _distributions()}
    request["fork"] = request["fork"] and preload.prepare_for_forking(request)
    return supervise.run_in_child(request, scratch, channel)


def _distributions() -> Dict[str, str]:
    """Read from folder names, since Python 3.6 has no importlib.metadata."""
    found: Dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in sorted(os.listdir(folder)):
            stem, extension = os.path.splitext(entry)
            if extension in (".dist-info", ".egg-info") and "-" in stem:
                name, version = stem.split("-")[:2]
                found.setdefault(name, version)
    return found
