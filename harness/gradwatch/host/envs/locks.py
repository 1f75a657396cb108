"""Hashed requirements files, resolved as of an environment's own date.

The file of a pair holds only the requirements that differ from those of its release.
"""

import contextlib
import datetime
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.home import Say, cache_folder, using
from gradwatch.host.envs.matrix import Pinned
from gradwatch.host.envs.platforms import REFERENCE, Platform, listed_platform
from gradwatch.host.errors import UnusableBuildError, UsageError
from gradwatch.host.files import digest, read_text, write_atomically

# Source-only packages from before this day need newer build tools than their date allows.
_OLDEST_BUILD_TOOLS = datetime.date(2020, 1, 1)
_BUILD_TOOLS = (
    (datetime.date(2021, 10, 1), "setuptools<58 wheel<0.38 cython<3"),
    (datetime.date(2024, 6, 1), "setuptools<70 wheel<0.44 cython<3"),
)
# Wheels for ARM came later than their release's source, and sometimes only with a later release.
_LATER_FOR_OTHER_PLATFORMS = datetime.timedelta(days=365)


def pins(lock: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^([A-Za-z0-9][\w.-]*)==([^\s;\\]+)", lock))


def lock_path(entry: Pinned, folder: Path, platform: Platform) -> Path:
    return folder / ("" if platform == REFERENCE else platform.name) / f"{entry.name}.txt"


def read_lock(entry: Pinned, folder: Path, platform: Platform = REFERENCE) -> str:
    path = lock_path(entry, folder, platform)
    remedy = f"Run: gradwatch env lock --tf {entry.name} --platform {platform.name}"
    if not path.exists():
        raise UsageError(f"The environment {entry.name} has no lock at {path}. {remedy}")
    lock = read_text(path)
    header, under = _header(entry.on(platform)), _lock_under(entry, path)
    if not lock.startswith(header + _note_on(under)):
        raise UsageError(f"{path} was resolved for another matrix entry. {remedy}")
    if not under:
        return lock
    requirements = _requirements(under) | _requirements(lock)
    return header + "".join(requirements[name] for name in sorted(requirements))


def write_lock(entry: Pinned, folder: Path, platform: Platform, lock: str) -> Path:
    path = lock_path(entry, folder, platform)
    if under := _lock_under(entry, path):
        held, versions = pins(under), pins(lock)
        moved = (text for n, text in _requirements(lock).items() if held.get(n) != versions[n])
        lock = _header(entry.on(platform)) + _note_on(under) + "".join(moved)
    write_atomically(path, lock)
    return path


def _lock_under(entry: Pinned, path: Path) -> str:
    """Return the lock of a pair's release. A release has none under it."""
    return "" if entry.release == entry.name else read_text(path.with_stem(entry.release))


def _note_on(under: str) -> str:
    return f"# Laid over its release's lock, whose digest is {digest(under)}.\n" if under else ""


def _requirements(lock: str) -> dict[str, str]:
    """Return each package's lines, which are its pin and its hashes, by its name."""
    found = re.finditer(r"(?m)^([A-Za-z0-9][\w.-]*)==.*\n(?:[ \t].*\n)*", lock)
    return {match[1]: match[0] for match in found}


def as_locked(entry: Pinned, folder: Path, platform: Platform) -> Locked:
    return Locked(entry.on(platform), read_lock(entry, folder, platform), platform.name)


def resolve(
    entry: Pinned,
    platform: Platform,
    say: Say,
    *,
    forced: Sequence[str] = (),
    holding: str = "",
    lowest: bool = False,
) -> str:
    """Return a lock for the entry.

    Args:
        forced: Requirements that replace what other packages ask for.
        holding: A lock whose versions are kept where they can be.
        lowest: Take the oldest version that fits of each package that the entry names.
    """
    from gradwatch.host.envs.interpreters import interpreter
    from gradwatch.host.envs.tools import run_uv

    overrides = list(forced)
    if not any(re.match(r"tensorflow\s*==", package) for package in entry.packages):
        # tf-keras asks for the full package, whose files would overwrite the chosen build's.
        overrides.append("tensorflow; sys_platform == 'never'")
    with contextlib.ExitStack() as held:
        cache = cache_folder("resolver")
        held.enter_context(using(cache))
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="gradwatch-lock-")))
        target: list[str | Path]
        if platform == REFERENCE == listed_platform():
            # Old releases need packages that have only source, which their own Python must read.
            target = ["--python", held.enter_context(interpreter(entry.python, say))]
        else:
            target = ["--python", sys.executable, "--python-version", entry.python]
            target += ["--python-platform", platform.target]
            target += [] if platform == REFERENCE else ["--only-binary", ":all:"]
        say(f"resolving {entry.name} for {platform.label}, as of {entry.date}")
        (folder / "wanted.in").write_text("\n".join(entry.packages))
        (folder / "overrides.in").write_text("\n".join(overrides))
        (folder / "lock.txt").write_text(holding)
        options = "--generate-hashes --no-header --no-annotate --override overrides.in -o lock.txt"
        command = ["pip", "compile", "wanted.in", *target, *options.split(), *as_of(entry)]
        if lowest:
            command.append("--resolution=lowest-direct")
        task = f"resolve the packages of {entry.name} for {platform.label}"
        while True:
            try:
                run_uv(command, task, folder, cache / "uv")
                break
            except UnusableBuildError as error:
                more = [each for each in _later_dates(entry, str(error)) if each not in command]
                if platform == REFERENCE or not more:
                    raise
                command += more
        return _header(entry) + (folder / "lock.txt").read_text()


def _later_dates(entry: Pinned, complaint: str) -> list[str]:
    """Return uv options that allow a later date for the packages that it found no wheel for."""
    names = re.findall(r"Wheels are required for `([\w.-]+)`", " ".join(complaint.split()))
    day = entry.date + _LATER_FOR_OTHER_PLATFORMS
    return [f"--exclude-newer-package={name}={day}T23:59:59Z" for name in dict.fromkeys(names)]


def build_tools(entry: Pinned) -> str:
    """Return bounds on the build tools with which the entry's source-only packages build.

    They are versions and not a date, since a mirror may give no upload times.
    """
    bounds = (text for last, text in _BUILD_TOOLS if entry.date < last)
    return next(bounds, "").replace(" ", "\n")


def as_of(entry: Pinned) -> list[str]:
    """uv's options for seeing the index as it was on the entry's date, in any time zone."""
    options = [f"--exclude-newer={entry.date}T23:59:59Z"]
    if entry.date < _OLDEST_BUILD_TOOLS:
        options += [
            f"--exclude-newer-package={tool}={_OLDEST_BUILD_TOOLS}T00:00:00Z"
            for tool in ("setuptools", "wheel")
        ]
    return options


def _header(entry: Pinned) -> str:
    return (
        "# Generated by `gradwatch env lock`; do not edit.\n"
        f"# Python {entry.python}, as of {entry.date}: {', '.join(entry.packages)}\n"
    )
