"""Find, measure and kill a child's processes. Memory and daemons are seen only on Linux."""

import contextlib
import ctypes
import mmap
import os
import signal
import sys
from typing import Dict, List, Optional

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of the processes that a child leaves behind, so that they can be found."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def start_own_group() -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def exit_status(pid: int) -> Optional[int]:
    """Return what `Popen.poll` would for a forked child: its status, or None while it runs."""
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


def bytes_of_descendants() -> int:
    """Sum the memory of a child and its own children, counting shared pages once.

    Returns 0 for a child without children, for which `resident_bytes` is enough.
    """
    parents = _parents()
    family = [os.getpid()]
    for pid in family:
        family += [child for child, parent in parents.items() if parent == pid]
    return sum(map(_proportional_bytes, family[1:])) if family[2:] else 0


def _proportional_bytes(pid: int) -> int:
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/smaps_rollup") as rollup:
        return int(rollup.read().split("\nPss:")[1].split()[0]) * 1024
    return resident_bytes(pid)


def resident_bytes(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/statm") as statm:
            return int(statm.read().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def _children_of(parent: int) -> List[int]:
    if sys.platform != "linux" or not _has_children():
        return []
    return [child for child, its_parent in _parents().items() if its_parent == parent]


def _parents() -> Dict[int, int]:
    if sys.platform != "linux":
        return {}
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            parents[int(name)] = int(stat.read().rpartition(b")")[2].split()[1])
    return parents


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)
