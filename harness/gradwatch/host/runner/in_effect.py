"""What is really in effect in an environment: legacy Keras, oneDNN, a GPU, and Keras's back end."""

import contextlib
import json
import os
import platform
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from gradwatch.host.envs.environment import Environment
from gradwatch.host.envs.profiles import DEFAULT, GPU, LEGACY_KERAS, ONEDNN
from gradwatch.host.errors import HarnessError, UsageError
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.runner.cache import Cache
from gradwatch.host.runner.probe_process import PROBE_FOLDER
from gradwatch.host.runner.variables import probe_variables, shell_settings

_SECONDS = 300


class Runtime(msgspec.Struct, frozen=True):
    onednn: bool = False
    gpu: bool = False


def ask_runtime(environment: Environment) -> Runtime:
    """Import TensorFlow with the variables that a measurement gets, and ask it."""
    with tempfile.TemporaryDirectory(prefix="gradwatch-runtime-") as scratch:
        answer = Path(scratch, "runtime.json")
        module = "gradwatch.inside.intercept.runtime"
        try:
            said = subprocess.run(
                [environment.python, PROBE_FOLDER / "start.py", module, answer],
                env=probe_variables(environment, None, Path(scratch), measuring=True),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            ).stderr.decode(errors="replace")
        except subprocess.TimeoutExpired:
            said = f"it took more than {_SECONDS} s"
        if not answer.exists():
            raise HarnessError(
                f"Could not import TensorFlow in {environment.python}: "
                f"{said.strip().rpartition(chr(10))[2][:300]}. Mend that environment."
            )
        return msgspec.json.decode(answer.read_bytes(), type=Runtime)


def remembered_runtime(environment: Environment, info: EnvironmentInfo) -> Runtime:
    """Return the last answer for this machine, packages and variables, to spare a script the wait.

    If TensorFlow does not import, nothing is in effect, and the script's own run shows the error.
    """
    cache = Cache(platform.node(), repr(environment), repr(sorted(shell_settings().items())))
    runtime = cache.get(repr(info), Runtime)
    if runtime is None:
        try:
            runtime = ask_runtime(environment)
        except HarnessError:
            return Runtime()
        cache.put(repr(info), runtime)
    return runtime


def profile_in_effect(environment: Environment, info: EnvironmentInfo, runtime: Runtime) -> str:
    """Name what is in effect, such as `legacy-keras+onednn`. A team's own profile goes first."""
    profile = environment.profile or DEFAULT
    if profile.wants_gpu and not runtime.gpu:
        raise UsageError(
            f"The profile {profile.name} asks for a GPU, and TensorFlow sees none in "
            f"{environment.python}. Leave the profile out, or use --python with a GPU build."
        )
    holds = {LEGACY_KERAS: _is_legacy(environment, info), ONEDNN: runtime.onednn, GPU: runtime.gpu}
    own = [] if profile.name in (DEFAULT.name, *holds) else [profile.name]
    return "+".join([*own, *(name for name, is_on in holds.items() if is_on)])


def other_backend(environment: Environment, info: EnvironmentInfo) -> str | None:
    """Say where Keras 3 is set to another back end than TensorFlow, or return None if it is not."""
    if info.version("keras").major < 3 or _is_legacy(environment, info):
        return None
    variables = _variables(environment)
    backend, source = variables.get("KERAS_BACKEND"), "KERAS_BACKEND"
    if not backend:
        source = os.path.expanduser(
            os.path.join(variables.get("KERAS_HOME", "~/.keras"), "keras.json")
        )
        # Keras, too, goes on with its defaults if the file is absent or is not JSON.
        with contextlib.suppress(OSError, ValueError, AttributeError):
            backend = json.loads(Path(source).read_bytes()).get("backend")
    return (
        f"{source} sets Keras's back end to {backend}"
        if backend not in (None, "", "tensorflow")
        else None
    )


def backend_error(setting: str) -> UsageError:
    return UsageError(
        f"{setting}, and gradwatch covers only the TensorFlow back end. "
        "Set KERAS_BACKEND=tensorflow for this command, or choose a pinned release with --tf."
    )


def _is_legacy(environment: Environment, info: EnvironmentInfo) -> bool:
    is_asked = _variables(environment).get("TF_USE_LEGACY_KERAS") in ("true", "True", "1")
    return is_asked and info.version().release >= (2, 16)


def _variables(environment: Environment) -> Mapping[str, str]:
    return os.environ | dict(environment.profile.variables if environment.profile else ())
