"""`env`: list, lock and prune the pinned environments."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gradwatch.host.envs import prune as pruning
from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.home import Say, owned_folders
from gradwatch.host.envs.locks import as_locked, lock_path, read_lock, resolve, write_lock
from gradwatch.host.envs.matrix import Pinned, load_matrix
from gradwatch.host.envs.platforms import (
    PLATFORMS,
    REFERENCE,
    Platform,
    listed_platform,
    platform_named,
)
from gradwatch.host.envs.selection import applies_to, choice_names, known_profiles, matrix_entries
from gradwatch.host.errors import UsageError
from gradwatch.host.project import SHIPPED_MATRIX, Project


class Listed(NamedTuple):
    """One row of `env list`. `platforms` are those for which the entry has a current lock."""

    name: str
    python: str
    tensorflow: str
    keras: str | None
    tfp: str | None
    quick: bool
    state: str
    size: int | None
    platforms: list[str]
    profiles: list[str]


def listed(project: Project, tf: str) -> Iterator[Listed]:
    here = listed_platform()
    matrix, profiles = load_matrix(project.matrix).as_on(here), known_profiles(project).values()
    for entry in matrix_entries(tf, matrix):
        locks = {p: lock for p in PLATFORMS.values() if (lock := _current(project, entry, p))}
        locked = locks.get(here)
        size = locked.size if locked and locked.is_built else None
        keras, tfp = entry.version_of("keras"), entry.version_of("tensorflow-probability")
        lacking = "needs lock" if entry.exists_on(here) else "no build"
        yield Listed(
            name=entry.name,
            python=entry.python,
            tensorflow=str(entry.tensorflow),
            keras=str(keras) if keras else None,
            tfp=str(tfp) if tfp else None,
            quick=entry.name in matrix.quick and entry.exists_on(here),
            state="built" if size is not None else "not built" if locked else lacking,
            size=size,
            platforms=[platform.name for platform in locks],
            profiles=[p.name for p in profiles if locked and applies_to(p, locked)],
        )


def lock(project: Project, tf: str, platforms: Sequence[str], say: Say) -> Iterator[Path | None]:
    """Lock each entry and yield each file. With no `tf`, a current lock is kept and yields None."""
    project.require_own_matrix("env lock")
    names = PLATFORMS if "all" in platforms else platforms
    matrix = load_matrix(project.matrix)
    for entry in matrix_entries(tf or "all,pairs", matrix):
        release = matrix.named(entry.release) or entry
        kept = [p for p in PLATFORMS.values() if lock_path(release, project.locks, p).exists()]
        wanted = [*map(platform_named, names)] or [listed_platform(), *kept]
        for platform in (p for p in PLATFORMS.values() if p in wanted):
            if not entry.exists_on(platform):
                say(f"skipped {entry.name}: no build for {platform.label}")
            elif not tf and _current(project, entry, platform):
                yield None
            else:
                held = _versions_to_hold(project, release, entry, platform)
                text = resolve(entry.on(platform), platform, say, holding=held)
                yield write_lock(entry, project.locks, platform, text)


def _versions_to_hold(project: Project, release: Pinned, entry: Pinned, platform: Platform) -> str:
    """A pair keeps its release's versions, and another platform keeps the baseline's."""
    if release != entry:
        return read_lock(release, project.locks, platform)
    baseline = _current(project, entry, REFERENCE) if platform != REFERENCE else None
    return baseline.lock if baseline else ""


def builds_to_prune(project: Project, tf: str) -> list[Path]:
    """Return the builds that `tf` names or, with no `tf`, the builds that no matrix needs.

    A build that only another project uses is never returned.
    """
    matrix = load_matrix(project.matrix)
    if tf:
        names = choice_names(tf, matrix)
        return [
            folder
            for folder in owned_folders("envs")
            if folder.name.rpartition("-")[0] in names and not _is_only_for_others(folder, project)
        ]
    needed = _builds_for(project.matrix) | _builds_for(SHIPPED_MATRIX)
    return [
        folder
        for folder in owned_folders("envs")
        if not (folder / "ready").exists()
        or not (folder in needed or _is_needed_elsewhere(folder, project))
    ]


def _is_only_for_others(folder: Path, project: Project) -> bool:
    return folder not in _builds_for(project.matrix) and _is_needed_elsewhere(folder, project)


def _is_needed_elsewhere(folder: Path, project: Project) -> bool:
    others = pruning.matrices_using(folder) - {project.matrix.resolve()}
    return any(folder in _builds_for(matrix, if_unreadable=folder) for matrix in others)


def _builds_for(matrix: Path, if_unreadable: Path | None = None) -> set[Path | None]:
    try:
        entries = matrix_entries("all,pairs", load_matrix(matrix)) if matrix.exists() else ()
    except UsageError:
        return {if_unreadable}
    found = (_current_in(matrix.parent / "locks", entry, listed_platform()) for entry in entries)
    return {locked.folder for locked in found if locked}


def _current(project: Project, entry: Pinned, platform: Platform) -> Locked | None:
    return _current_in(project.locks, entry, platform)


def _current_in(locks: Path, entry: Pinned, platform: Platform) -> Locked | None:
    try:
        return as_locked(entry, locks, platform) if entry.exists_on(platform) else None
    except UsageError:
        return None
