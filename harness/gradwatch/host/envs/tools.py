"""Run installers, and tell a broken machine from packages that do not fit together."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from gradwatch.host.envs.index_config import configured_indexes, without_credentials
from gradwatch.host.errors import HarnessError, UnusableBuildError

_TETHER = Path(__file__).with_name("tether.py")
_SHOWN_LINES = 8
# The exit statuses that a shell or Python reports after SIGINT, SIGKILL or SIGTERM.
_KILLED = {status for number in (2, 9, 15) for status in (128 + number, 256 - number)}
_MACHINE_FAULTS = {
    r"No space left on device|Disk quota exceeded": (
        "The disk is full. Run `gradwatch env prune`, use --ephemeral, "
        "or set GRADWATCH_HOME to a larger disk."
    ),
    r"Hash mismatch": (
        "A download does not match the hash in the lock. Check your index or mirror, "
        "and relock only if you trust the new file."
    ),
    r"\b40[13] (Unauthorized|Forbidden)|lack of valid authentication|Missing credentials": (
        "The package index refused the request. Check your credentials and index settings."
    ),
    r"Failed to fetch|error sending request|Connection re|dns error|timed out|Network connectivity"
    r"|HTTP status|Request failed after|\b(429|50\d) [A-Z]|certificate": (
        "The package index cannot be reached. Check the network and your index settings."
    ),
    r"has no publish time|missing an upload date": (
        "The package index gives no upload times, which a new lock needs. Use another index for it."
    ),
    r"MemoryError|Cannot allocate memory|bad_alloc|memory allocation|failed to map segment": (
        "The machine is short of memory. Free some, or use fewer jobs."
    ),
    r"Permission denied|Read-only file system|Too many open files|Input/output error": (
        "Check the permissions and limits under GRADWATCH_HOME."
    ),
}
# These would redirect an installer or a probe to the host's own packages.
_HOST_VARIABLES = re.compile(r"PYTHON\w*|VIRTUAL_ENV|CONDA_PREFIX")
# These variables of uv only say how to reach an index. Any other could change a locked build.
_HARMLESS_FOR_UV = re.compile(
    r"UV_(INDEX_\w+_(USERNAME|PASSWORD)|INDEX_STRATEGY|FIND_LINKS|KEYRING_PROVIDER|INSECURE_HOST"
    r"|NATIVE_TLS|SYSTEM_CERTS|HTTP_\w+|REQUEST_TIMEOUT|CONCURRENT_\w+|OFFLINE|CREDENTIALS_DIR)"
)
_finding_uv = threading.Lock()


def clean_variables() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not _HOST_VARIABLES.fullmatch(key)}


def run_tool(
    command: Sequence[str | Path], task: str, cwd: Path, variables: Mapping[str, str] | None = None
) -> str:
    """Return the command's output. `task` completes the sentence "Could not ..."."""
    inherited = {
        key: value
        for key, value in clean_variables().items()
        if not key.startswith("UV_") or _HARMLESS_FOR_UV.fullmatch(key)
    }
    lifeline, held_end = os.pipe()
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-S", _TETHER, *command],
            stdin=lifeline,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=cwd,
            env={**inherited, "NO_COLOR": "1", **(variables or {})},
            start_new_session=True,
        )
    finally:
        os.close(lifeline)
        os.close(held_end)
    if process.returncode == 0:
        return process.stdout
    said = without_credentials(process.stderr.strip())
    detail = "".join(f"\n  {line[:300]}" for line in said.splitlines()[-_SHOWN_LINES:] if line)
    for pattern, advice in _MACHINE_FAULTS.items():
        if re.search(pattern, " ".join(said.split())):
            raise HarnessError(f"Could not {task}. {advice}{detail}")
    if process.returncode % 256 in _KILLED:
        raise HarnessError(
            f"Could not {task}: it was killed. Check the free memory, and try again."
        )
    raise UnusableBuildError(f"Could not {task}. Check the pinned versions.{detail}")


def run_uv(arguments: Sequence[str | Path], task: str, cwd: Path, cache: Path) -> str:
    variables = {"UV_CACHE_DIR": str(cache), "UV_PYTHON_DOWNLOADS": "never", "UV_NO_CONFIG": "1"}
    variables |= configured_indexes().uv_variables
    return run_tool([uv_program(), "--quiet", *arguments], task, cwd, variables)


def uv_program() -> str:
    from uv import find_uv_bin

    # It reads sysconfig, whose first use is not safe from two threads before Python 3.12.
    with _finding_uv:
        return find_uv_bin()
