"""How a run is carried out, and the limits that it holds cases to."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gradwatch.host.errors import UsageError

Isolation = Literal["fork", "spawn"]

OUTPUT_LIMIT_MIB = 64
_DEFAULT_MEMORY_LIMIT_MIB = 4096
# This is enough for a probe and its child with TensorFlow, Keras and TFP loaded.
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
    """Return one job for each core that this process may use, or fewer if memory is short."""
    import loky
    import psutil

    # psutil sees the machine's memory, and not a container's share of it.
    files = (cgroups / "memory.max", cgroups / "memory" / "memory.limit_in_bytes")
    limits = [path.read_text().strip() for path in files if os.access(path, os.R_OK)]
    memory = min([psutil.virtual_memory().available, *map(int, filter(str.isdecimal, limits))])
    return max(1, min(int(loky.cpu_count()), memory // _BYTES_PER_JOB))
