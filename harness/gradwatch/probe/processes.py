"""The operating system's side of supervision. Only Linux can measure memory and find daemons."""

import contextlib
import ctypes
import mmap
import os
import signal
import sys
from typing import List, Optional

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of whatever a child leaves behind, so that it can be found."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def start_own_group() -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def exit_status(pid: int) -> Optional[int]:
    """As `Popen.poll`, for a forked child."""
    try:
        found, status = os.waitpid(pid, os.WNOHANG)
    except ChildProcessError:
        return 0
    if not found:
        return None
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def kill_descendants(child: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            os.kill(child, signal.SIGTERM)
        else:
            os.killpg(child, signal.SIGKILL)
    orphans = _children_of(os.getpid())
    while orphans:
        for pid in orphans:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        orphans = _children_of(os.getpid())


def resident_bytes(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/statm") as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def _children_of(parent: int) -> List[int]:
    if sys.platform != "linux" or not _has_children():
        return []
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == parent:
                children.append(int(name))
    return children


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)
