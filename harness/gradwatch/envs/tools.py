"""Run installers, and tell a broken machine from packages that do not fit together."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from gradwatch.envs.index_config import configured_index, without_credentials
from gradwatch.errors import HarnessError, UnusableBuildError

_TETHER = Path(__file__).with_name("tether.py")
_SHOWN_LINES = 8
_MACHINE_FAULTS = {
    r"No space left on device|Disk quota exceeded": (
        "The disk is full. Run `gradwatch env prune`, use --ephemeral, "
        "or set GRADWATCH_HOME to a larger disk."
    ),
    r"Hash mismatch": (
        "A download does not match the hash in the lock. Check your index or mirror, "
        "and relock only if you trust the new file."
    ),
    r"Failed to fetch|error sending request|Connection refused|dns error|timed out": (
        "The package index cannot be reached. Check the network and your index settings."
    ),
}
# These would redirect an installer or a probe to the host's own packages.
_HOST_VARIABLES = re.compile(
    r"PYTHON\w*|VIRTUAL_ENV|CONDA_PREFIX"
    r"|UV_(PYTHON\w*|SYSTEM_PYTHON|EXCLUDE_NEWER|CONSTRAINT|COMPILE_BYTECODE)"
)
_finding_uv = threading.Lock()


def clean_variables() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not _HOST_VARIABLES.fullmatch(key)}


def run_tool(
    command: Sequence[str | Path], task: str, cwd: Path, variables: Mapping[str, str] | None = None
) -> str:
    """Return the command's output. `task` completes the sentence "Could not ..."."""
    lifeline, held_end = os.pipe()
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-S", _TETHER, *command],
            stdin=lifeline,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=cwd,
            env={**clean_variables(), "NO_COLOR": "1", **(variables or {})},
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
        if re.search(pattern, said):
            raise HarnessError(f"Could not {task}. {advice}{detail}")
    raise UnusableBuildError(f"Could not {task}. Check the pinned versions.{detail}")


def run_uv(arguments: Sequence[str | Path], task: str, cwd: Path, cache: Path) -> str:
    variables = {"UV_CACHE_DIR": str(cache), "UV_PYTHON_DOWNLOADS": "never"}
    # The user's settings may ask for bytecode, which uv cannot compile on Python 3.6.
    options = ["--no-compile-bytecode"] * ([*arguments[:2]] == ["pip", "install"])
    if index := configured_index():
        variables["UV_DEFAULT_INDEX"] = index
    return run_tool([uv_program(), "--quiet", *arguments, *options], task, cwd, variables)


def uv_program() -> str:
    from uv import find_uv_bin

    # It reads sysconfig, whose first use is not safe from two threads before Python 3.12.
    with _finding_uv:
        return find_uv_bin()
