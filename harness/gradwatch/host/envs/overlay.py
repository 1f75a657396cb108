"""A temporary folder of packages laid over an environment, which itself stays as locked."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradwatch.host.envs.environment import Environment, Locked
from gradwatch.host.envs.home import Say, cache_folder, changing, using
from gradwatch.host.envs.locks import pins
from gradwatch.host.envs.tools import run_uv
from gradwatch.host.errors import HarnessError
from gradwatch.host.packages import MODULES, by_library, library_name


@contextlib.contextmanager
def overlay(
    environment: Environment, package: Path | None, extras: Sequence[str], say: Say
) -> Iterator[Path | None]:
    """Install the user's `package`, built afresh, and `extras`, with what they need."""
    if not isinstance(environment, Locked) or not (package or extras):
        yield None
        return
    names = ", ".join([*extras, *([package.name] if package else [])])
    say(f"adding {names} to {environment.name}")
    with tempfile.TemporaryDirectory(prefix="gradwatch-overlay-") as scratch:
        with using(cache_folder("resolver")):
            _Installer(environment, Path(scratch), names).install(package, extras)
        yield Path(scratch) / "packages"


class _Installer:
    def __init__(self, environment: Locked, folder: Path, names: str) -> None:
        self._environment, self._folder = environment, folder
        self._task = f"add {names} to {environment.name}"

    def install(self, package: Path | None, extras: Sequence[str]) -> None:
        wheels = [self._build_wheel(package)] if package else []
        missing = self._resolve([*extras, *(f"./{wheel.name}" for wheel in wheels)])
        if missing or wheels:
            self._uv("pip", "install", "--no-deps", "--target", "packages", *missing, *wheels)

    def _build_wheel(self, package: Path) -> Path:
        # The wheel is built from an sdist, so that stale files in `build/` stay out of it.
        # Builds write into the source folder, so they take turns.
        with changing(package):
            # Today's build tools do not run on old Pythons, so try the host's Python first.
            # A pure Python wheel built with it works on every Python.
            self._uv("build", package, "--out-dir", ".", python=Path(sys.executable))
            wheel = next(self._folder.glob("*.whl"))
            if not wheel.name.endswith("-none-any.whl"):
                wheel.unlink()
                self._uv("build", package, "--out-dir", ".")
        return next(self._folder.glob("*.whl"))

    def _resolve(self, wanted: list[str]) -> list[str]:
        held = pins(self._environment.lock)
        # The libraries under test are the environment's, whatever the package asks for.
        dropped = [f"{name}; sys_platform == 'never'" for name in (*MODULES, "tensorflow-cpu")]
        kept = [f"{name}=={version}" for name, version in held.items()]
        for name, lines in (("wanted", wanted), ("overrides", dropped), ("constraints", kept)):
            (self._folder / f"{name}.in").write_text("\n".join(lines), encoding="utf-8")
        options = "wanted.in --override overrides.in --constraint constraints.in -o resolved.txt"
        self._uv("pip", "compile", *options.split())
        resolved = pins((self._folder / "resolved.txt").read_text(encoding="utf-8"))
        present = by_library(held)
        return [
            f"{n}=={version}" for n, version in resolved.items() if library_name(n) not in present
        ]

    def _uv(self, *arguments: str | Path, python: Path | None = None) -> None:
        """Run uv offline first, so that a repeated run needs no network."""
        command = [*arguments, "--python", python or self._environment.python]
        cache = cache_folder("resolver") / "uv"
        try:
            run_uv([*command, "--offline"], self._task, self._folder, cache)
        except HarnessError:
            run_uv(command, self._task, self._folder, cache)
