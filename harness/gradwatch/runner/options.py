"""How a run is carried out, and the limits that it holds cases to."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gradwatch.errors import UsageError

Isolation = Literal["fork", "spawn"]

OUTPUT_LIMIT_MIB = 64
_DEFAULT_MEMORY_LIMIT_MIB = 4096
# A probe and its child with TensorFlow, Keras and TFP loaded, with room to work.
_BYTES_PER_JOB = 1536 * 2**20


def _memory_limit() -> int:
    text = os.environ.get("GRADWATCH_MEMORY_MIB", str(_DEFAULT_MEMORY_LIMIT_MIB))
    if not text.isdecimal():
        raise UsageError(f"GRADWATCH_MEMORY_MIB is '{text}'. Set it to a whole number of MiB.")
    return int(text)


@dataclass(frozen=True)
class Options:
    isolation: Isolation = "fork"
    jobs: int | None = None
    use_cache: bool = True
    ephemeral: bool = False
    package: Path | None = None
    memory_mib: int = field(default_factory=_memory_limit)


def default_jobs(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """One for each core that this process may use, as far as its memory reaches."""
    import psutil

    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    memory = psutil.virtual_memory().available
    for group in _own_groups(cgroups):
        quota = _numbers(group / "cpu.max") or (
            _numbers(group / "cpu/cpu.cfs_quota_us") + _numbers(group / "cpu/cpu.cfs_period_us")
        )
        if len(quota) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
        limits = _numbers(group / "memory.max") + _numbers(group / "memory/memory.limit_in_bytes")
        memory = min([memory, *limits])
    return max(1, min(cores, memory // _BYTES_PER_JOB))


def _own_groups(root: Path) -> list[Path]:
    unified = [word[3:] for word in _words(Path("/proc/self/cgroup")) if word.startswith("0::")]
    own = Path(unified[0].lstrip("/") if unified else "")
    return [root / group for group in (own, *own.parents)]


def _numbers(path: Path) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    return [int(word) for word in _words(path) if word.isdecimal()]


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
