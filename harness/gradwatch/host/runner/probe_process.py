"""Start a probe, the process that runs beside TensorFlow, and send it requests."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gradwatch.host.envs.environment import Environment
from gradwatch.host.errors import HarnessError
from gradwatch.host.project import PACKAGE
from gradwatch.host.runner.variables import FOR_MARKING_MEMORY, probe_variables
from gradwatch.shared.protocol import wire
from gradwatch.shared.protocol.messages import Batch, Describe, Description, Fault, Reply

PROBE_FOLDER = PACKAGE / "inside" / "probe"
_REPLY_PREFIX = wire.REPLY_PREFIX.encode()


class ProbeDiedError(HarnessError):
    pass


class Probe:
    """Answers one request at a time. It ends by itself if this process is killed."""

    def __init__(
        self,
        environment: Environment,
        overlay: Path | None,
        *,
        measuring: bool = True,
        marks_memory: bool = False,
    ):
        self._name = environment.name
        self._scratch = Path(tempfile.mkdtemp(prefix="gradwatch-probe-"))
        self._log = self._scratch / "log"
        start = PROBE_FOLDER / "start.py"
        variables = probe_variables(environment, overlay, self._scratch, measuring=measuring)
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    [environment.python, start, "gradwatch.inside.probe.server", self._scratch],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=(variables | FOR_MARKING_MEMORY) if marks_memory else variables,
                    start_new_session=True,
                )
        except OSError as error:
            shutil.rmtree(self._scratch, ignore_errors=True)
            raise HarnessError(
                f"Cannot start {environment.python}: {error.strerror}. Check that it is a Python."
            ) from None

    def describe(self) -> Description:
        description: Description = self._ask(Describe())
        return description

    def run(self, batch: Batch) -> list[Reply]:
        replies: list[Reply] = self._ask(batch)
        for reply in replies:
            self._checked(reply.result)
        return replies

    def _ask(self, request: Describe | Batch) -> Any:
        assert self._process.stdin is not None and self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._process.stdin.write(wire.encode(request, str(self._scratch)).encode() + b"\n")
            self._process.stdin.flush()
            for line in self._process.stdout:
                if line.startswith(_REPLY_PREFIX):
                    return self._checked(wire.decode(line.removeprefix(_REPLY_PREFIX).decode()))
        raise ProbeDiedError(
            f"The probe on {self._name} died (status {self._process.wait()})"
            f"{self._last_log_line()}. "
            "Run it again; if it recurs, try --isolation spawn or rebuild the environment."
        )

    def close(self) -> None:
        import psutil

        descendants = []
        if self._process.poll() is None:
            with contextlib.suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
            self._process.kill()
        if sys.platform != "win32":
            # The children of a probe that died can be found only by their session id.
            for pid in psutil.pids():
                with contextlib.suppress(OSError, psutil.Error):
                    if os.getsid(pid) == self._process.pid:
                        descendants.append(psutil.Process(pid))
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.wait()
        for stream in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                stream.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _checked(self, answer: object) -> object:
        if isinstance(answer, Fault):
            raise HarnessError(f"Could not measure on {self._name}: {answer.reason}.")
        return answer

    def _last_log_line(self) -> str:
        try:
            return ": " + self._log.read_text(errors="replace").strip().splitlines()[-1][:300]
        except (OSError, IndexError):
            return ""
