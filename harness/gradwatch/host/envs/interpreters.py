"""The Python interpreters under the environments, fetched on demand."""

import contextlib
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from gradwatch.host.envs.home import Say, changing, claim, discard, home, using
from gradwatch.host.envs.index_config import configured_indexes, retries
from gradwatch.host.envs.tools import run_tool
from gradwatch.host.errors import HarnessError

_FETCH = Path(__file__).with_name("fetch_python.py")


def interpreter_folder(version: str) -> Path:
    return home() / "pythons" / version


@contextlib.contextmanager
def interpreter(version: str, say: Say) -> Iterator[Path]:
    folder = interpreter_folder(version)
    python, ready = folder / "prefix" / "bin" / "python", folder / "ready"
    with using(folder):
        with changing(folder):
            if not (ready.exists() and python.exists()):
                say(f"fetching Python {version}")
                _fetch(version, folder)
                ready.touch()
        yield python


def _fetch(version: str, folder: Path) -> None:
    downloads = folder / "downloads"
    command: list[str | Path] = [
        sys.executable,
        "-I",
        _FETCH,
        version,
        folder / "prefix",
        downloads,
    ]
    certificate = configured_indexes().certificate
    variables = {"SSL_CERT_FILE": certificate} if certificate else {}
    for attempt in range(retries() + 1):
        discard(folder)
        try:
            run_tool(command, f"fetch Python {version}", claim(folder), variables)
            break
        except HarnessError as error:
            if "No candidates were found" in str(error):
                raise
            if attempt == retries():
                # A failed download is the network's fault, so the advice about versions is wrong.
                advice = "Check the network and GRADWATCH_CONDA_CHANNEL."
                raise HarnessError(
                    str(error).replace("Check the pinned versions.", advice)
                ) from None
            time.sleep(0.5 * 2**attempt)
    shutil.rmtree(downloads)
