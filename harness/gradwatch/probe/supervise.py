"""Run one request in a process of its own, hold it to its limits, and clean up after it."""

import contextlib
import importlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from typing import Any, Callable, Dict, Optional, Tuple

from gradwatch.probe import processes

Channel = Tuple[int, int]
Json = Dict[str, Any]

_MIB = 2**20
_POLL_SECONDS = 0.004
_POLLS_PER_LIMIT_CHECK = 10
_OUTPUT_TAIL_BYTES = 4000
_LOW_DISK_BYTES = _MIB
_START = os.path.join(os.path.dirname(__file__), "start.py")


def run_in_child(request: Json, scratch: str, channel: Channel) -> Json:
    """The reply has the child's last `result`, and `stopped` unless the child ended by itself."""
    folder = tempfile.mkdtemp(dir=scratch)
    processes.adopt_orphans()
    try:
        os.mkdir(os.path.join(folder, "work"))
        os.mkdir(os.path.join(folder, "tmp"))
        open(os.path.join(folder, "output"), "w").close()
        pid, poll = _fork(request, folder, channel) if request["fork"] else _spawn(request, folder)
        try:
            reply = _wait(pid, poll, request, folder, channel[0])
        finally:
            processes.kill_descendants(pid)
            poll()
        if shutil.disk_usage(folder).free < _LOW_DISK_BYTES:
            return {"fault": f"no space is left in {os.path.dirname(scratch)}"}
        with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, "result")) as result:
            reply["result"] = json.load(result)
        reply["output"] = _tail(os.path.join(folder, "output"))
        return reply
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def main(folder: str) -> None:
    """Where a spawned interpreter starts."""
    with open(os.path.join(folder, "request")) as request:
        _be_the_child(json.load(request), folder)


def _fork(request: Json, folder: str, channel: Channel) -> Tuple[int, Callable[[], Optional[int]]]:
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        for descriptor in channel:
            os.close(descriptor)
        _be_the_child(request, folder)
    return pid, lambda: processes.exit_status(pid)


def _spawn(request: Json, folder: str) -> Tuple[int, Callable[[], Optional[int]]]:
    with open(os.path.join(folder, "request"), "w") as stream:
        json.dump(request, stream)
    child = subprocess.Popen([sys.executable, _START, __name__, folder])
    return child.pid, child.poll


def _be_the_child(request: Json, folder: str) -> None:
    pid = os.getpid()

    def report(result: Json) -> None:
        if os.getpid() == pid:
            with open(os.path.join(folder, "partial"), "w") as stream:
                json.dump(result, stream)
            os.replace(os.path.join(folder, "partial"), os.path.join(folder, "result"))

    try:
        processes.start_own_group()
        output = os.open(os.path.join(folder, "output"), os.O_WRONLY | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(os.path.join(folder, "work"))
        os.environ["TMPDIR"] = tempfile.tempdir = os.path.join(folder, "tmp")
        importlib.import_module("gradwatch.probe." + request["task"]).run(request, report)
        with contextlib.suppress(Exception):
            sys.stdout.flush()
    except BaseException as error:
        traceback.print_exc()
        report({"fault": f"{type(error).__name__}: {error}"})
    finally:
        os._exit(0)


def _wait(
    pid: int, poll: Callable[[], Optional[int]], request: Json, folder: str, host: int
) -> Json:
    deadline = time.monotonic() + request["timeout"]
    polls = 0
    while True:
        status = poll()
        if status is not None:
            return {"ended": _describe_exit(status), "status": status}
        _sleep_unless_host_is_gone(host)
        polls += 1
        if polls % _POLLS_PER_LIMIT_CHECK:
            continue
        if time.monotonic() > deadline:
            return {"stopped": "timeout", "ended": f"ran longer than {request['timeout']:g} s"}
        if os.path.getsize(os.path.join(folder, "output")) > request["output_mib"] * _MIB:
            return {"stopped": "output", "ended": f"printed over {request['output_mib']} MiB"}
        if request["memory_mib"] and processes.resident_bytes(pid) > request["memory_mib"] * _MIB:
            return {"stopped": "memory", "ended": f"used over {request['memory_mib']} MiB"}


def _sleep_unless_host_is_gone(host: int) -> None:
    if sys.platform == "win32":
        time.sleep(_POLL_SECONDS)
    # The host sends nothing while it waits, so a readable channel is a closed one.
    elif select.select([host], [], [], _POLL_SECONDS)[0]:
        raise SystemExit


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(-status, -status)}"


def _tail(path: str) -> str:
    with open(path, "rb") as stream:
        stream.seek(max(0, os.path.getsize(path) - _OUTPUT_TAIL_BYTES))
        return stream.read().decode("utf-8", "replace")
