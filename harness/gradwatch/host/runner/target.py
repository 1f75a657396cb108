"""One environment for the length of a run: built when first needed, and shared by workers."""

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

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
from gradwatch.host.runner.in_effect import (
    ask_runtime,
    backend_error,
    other_backend,
    profile_in_effect,
    remembered_runtime,
)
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
        self._extras, self._is_measuring = extras, False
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

    def named_for_measuring(self) -> Local:
        assert isinstance(self.environment, Local)
        self._is_measuring = True
        return dataclasses.replace(self.environment, in_effect=self.info.profile or "")

    def start_probe(self, *, measuring: bool = True, marks_memory: bool = False) -> Probe:
        self.open()
        return Probe(
            self.environment, self._overlay, measuring=measuring, marks_memory=marks_memory
        )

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
        info = self._described(description.python, packages)
        if isinstance(environment, Locked):
            if profile and profile.wants_gpu:
                profile_in_effect(environment, info, ask_runtime(environment))
        elif environment.in_effect is None:
            if self._is_measuring and (setting := other_backend(environment, info)):
                raise backend_error(setting)
            is_fresh = self._is_measuring or (profile and profile.wants_gpu)
            runtime = (
                ask_runtime(environment) if is_fresh else remembered_runtime(environment, info)
            )
            info = replace(info, profile=profile_in_effect(environment, info, runtime) or None)
        self._info = info
        if self.cache is not None:
            self.cache.put("environment", self._info)


def as_measured(environments: Sequence[Environment], say: Say) -> list[Environment]:
    """Name a user's own environments after what is in effect, before their baselines are read."""
    named = {}
    for environment in environments:
        if isinstance(environment, Local):
            # A broken environment keeps its name, and the run reports its error for each case.
            target = Target(environment, Options(), say)
            with contextlib.closing(target), contextlib.suppress(HarnessError):
                environment = target.named_for_measuring()
        named[environment.name] = environment
    return list(named.values())
