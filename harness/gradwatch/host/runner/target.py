"""One environment for the length of a run: built when first needed, and shared by workers."""

import contextlib
import sys
import threading
from pathlib import Path

from gradwatch.host.envs.build import built
from gradwatch.host.envs.environment import Environment, Local, Locked
from gradwatch.host.envs.home import Say, discard_if_unused
from gradwatch.host.envs.locks import pins
from gradwatch.host.envs.overlay import overlay
from gradwatch.host.envs.profiles import DEFAULT
from gradwatch.host.errors import GradwatchError, HarnessError, UsageError
from gradwatch.host.packages import are_met, by_library
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.runner.cache import Cache
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.probe_process import Probe


class Target:
    def __init__(
        self, environment: Environment, options: Options, say: Say, extras: tuple[str, ...] = ()
    ) -> None:
        self.environment, self.options, self.say = environment, options, say
        # TensorFlow does not survive a fork on macOS, and Windows has none.
        self.forks = options.isolation == "fork" and sys.platform == "linux"
        self.cache: Cache | None = None
        self.failure: GradwatchError | None = None
        self._extras = extras
        self._held = contextlib.ExitStack()
        self._guard = threading.RLock()
        self._is_open = False
        self._overlay: Path | None = None
        self._info: EnvironmentInfo | None = None
        # Results are cached only for a lock, because other environments can change unnoticed.
        if isinstance(environment, Locked) and not (options.package or extras):
            settings = f"{options.isolation} {options.memory_mib} {environment.profile or DEFAULT}"
            self.cache = Cache(environment.name, environment.fingerprint, settings)
            self._info = self.cache.get("environment", EnvironmentInfo)

    @property
    def info(self) -> EnvironmentInfo:
        if self._info is None:
            self.open()
        assert self._info is not None
        return self._info

    @property
    def known_info(self) -> EnvironmentInfo:
        """What is known of the environment without building it, or after a failed build."""
        environment = self.environment
        if self._info is not None:
            return self._info
        if isinstance(environment, Local):
            return self._described("unknown", {})
        packages = by_library(pins(environment.lock))
        return self._described(environment.entry.python, packages)

    def supports(self, requirements: tuple[str, ...]) -> bool:
        return are_met(requirements, self.info.packages, self.info.python)

    def open(self) -> None:
        with self._guard:
            if self.failure is None and not self._is_open:
                try:
                    self._prepare()
                    self._is_open = True
                except GradwatchError as error:
                    self.failure = error
                except OSError as error:
                    self.failure = HarnessError(
                        f"Could not prepare {self.environment.name}: {error}. "
                        "Check the space and the permissions under GRADWATCH_HOME."
                    )
            if self.failure is not None:
                raise self.failure

    def start_probe(self, *, measuring: bool = True) -> Probe:
        self.open()
        return Probe(self.environment, self._overlay, measuring=measuring)

    def close(self) -> None:
        self._held.close()

    def _described(self, python: str, packages: dict[str, str]) -> EnvironmentInfo:
        where = self.environment
        return EnvironmentInfo(
            where.name, python, packages, where.profile_name, where.platform_name
        )

    def _prepare(self) -> None:
        environment = self.environment
        if self.options.ephemeral and isinstance(environment, Locked) and not environment.is_built:
            self._held.callback(discard_if_unused, environment.folder)
        self._held.enter_context(built(environment, self.say))
        self._overlay = self._held.enter_context(
            overlay(environment, self.options.package, self._extras, self.say)
        )
        with contextlib.closing(Probe(environment, self._overlay)) as probe:
            description = probe.describe()
        packages = by_library(description.distributions)
        if "tensorflow" not in packages:
            raise HarnessError(
                f"TensorFlow is not installed for {environment.python}. "
                "Install it there, or choose a pinned release with --tf."
            )
        profile = environment.profile
        if profile and not are_met(profile.requires, packages, description.python):
            raise UsageError(f"Nothing can run on {environment.python}: {profile.condition}.")
        self._info = self._described(description.python, packages)
        if self.cache is not None:
            self.cache.put("environment", self._info)
