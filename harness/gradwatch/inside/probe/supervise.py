"""Run a batch in child processes, hold them to its limits, and clean up after them."""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, List, Optional, Tuple

from gradwatch.inside.probe import child, processes
from gradwatch.shared.protocol import wire
from gradwatch.shared.protocol.messages import Batch, Fault, Limits, Reply

Channel = Tuple[int, int]
Poll = Callable[[], Optional[int]]

_MIB = 2**20
_POLL_SECONDS = 0.004
_POLLS_PER_LIMIT_CHECK = 10
_POLLS_PER_MEMORY_TOTAL = 60
# A task that outlasts this many polls is a long one, and is then polled less often.
_FREQUENT_POLLS = 500
_OUTPUT_TAIL_BYTES = 4000
_LOW_DISK_BYTES = _MIB
_START = os.path.join(os.path.dirname(__file__), "start.py")


def run_batch(batch: Batch, scratch: str, channel: Channel) -> List[Reply]:
    processes.adopt_orphans()
    replies: List[Reply] = []
    while len(replies) < len(batch.tasks):
        tasks = batch.tasks[len(replies) :]
        share = batch._replace(tasks=tasks if batch.shares_process else tasks[:1])
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            replies += _run_in_child(share, folder, channel)
        finally:
            shutil.rmtree(str(folder), ignore_errors=True)
    return replies


def _run_in_child(batch: Batch, folder: Path, channel: Channel) -> List[Reply]:
    """Return a reply for each task that the child began."""
    (folder / "work").mkdir()
    (folder / "tmp").mkdir()
    (folder / "output").touch()
    (folder / "progress").write_text("0 0 ")
    pid, poll = _fork(batch, folder, channel) if batch.fork else _spawn(batch, folder)
    try:
        ending = _wait(pid, poll, batch.limits, folder, channel[0])
    finally:
        processes.kill_descendants(pid)
        poll()
    if ending.status == child.COULD_NOT_WRITE or _is_full(folder):
        return [Reply(Fault(f"no space is left in {folder.parents[1]}"))]
    last, _, label = (folder / "progress").read_text(encoding="utf-8").split(" ", 2)
    if label.strip() == child.IMPORTING and not (folder / "result-0").exists():
        return [Reply(Fault(f"while importing the libraries, the process {ending.ended}"))]
    results = [_result(folder / f"result-{index}") for index in range(int(last) + 1)]
    ending = ending._replace(result=results.pop(), progress=label.strip(), output=_tail(folder))
    return [*map(Reply, results), ending]


def _is_full(folder: Path) -> bool:
    """Try a write as well, because the free space does not show a quota or a lack of inodes."""
    try:
        (folder / "spare").write_bytes(b"0")
    except OSError:
        return True
    return shutil.disk_usage(str(folder)).free < _LOW_DISK_BYTES


def _fork(batch: Batch, folder: Path, channel: Channel) -> Tuple[int, Poll]:
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        for descriptor in channel:
            os.close(descriptor)
        child.work(batch, str(folder))
    return pid, lambda: processes.exit_status(pid)


def _spawn(batch: Batch, folder: Path) -> Tuple[int, Poll]:
    (folder / "request").write_text(wire.encode(batch, str(folder)))
    process = subprocess.Popen([sys.executable, _START, child.__name__, str(folder)])
    return process.pid, process.poll


def _wait(pid: int, poll: Poll, limits: Limits, folder: Path, host: int) -> Reply:
    progress, deadline = b"0 0", time.monotonic() + limits.timeout
    polls = 0
    while True:
        status = poll()
        if status is not None:
            return Reply(None, _describe_exit(status), status)
        stride = 1 if polls < _FREQUENT_POLLS else _POLLS_PER_LIMIT_CHECK
        _sleep_unless_host_is_gone(host, stride * _POLL_SECONDS)
        polls += stride
        if polls % _POLLS_PER_LIMIT_CHECK:
            continue
        earlier, progress = progress, (folder / "progress").read_bytes().strip()
        if progress != earlier:
            deadline = time.monotonic() + limits.timeout
        if time.monotonic() > deadline:
            return Reply(None, f"ran longer than {limits.timeout:g} s", timed_out=True)
        if (folder / "output").stat().st_size > limits.output_mib * _MIB:
            return Reply(None, f"printed over {limits.output_mib} MiB")
        used = processes.resident_bytes(pid)
        if limits.memory_mib and not polls % _POLLS_PER_MEMORY_TOTAL:
            used = max(used, processes.bytes_of_descendants())
        if limits.memory_mib and used > limits.memory_mib * _MIB:
            return Reply(None, f"used over {limits.memory_mib} MiB")


def _sleep_unless_host_is_gone(host: int, seconds: float) -> None:
    if sys.platform == "win32":
        time.sleep(seconds)
    # The host sends nothing while it waits, so the channel is readable only once it is closed.
    elif select.select([host], [], [], seconds)[0]:
        raise SystemExit


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"killed by {names.get(-status, -status)}"


def _result(path: Path) -> Any:
    return wire.decode(path.read_text()) if path.exists() else None


def _tail(folder: Path) -> str:
    with (folder / "output").open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _OUTPUT_TAIL_BYTES))
        return stream.read().decode("utf-8", "replace")
