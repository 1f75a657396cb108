"""`env`: list, lock and prune the pinned environments."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gradwatch.envs import prune as pruning
from gradwatch.envs.environment import Locked
from gradwatch.envs.home import Say, owned_folders
from gradwatch.envs.locks import read_lock, resolve
from gradwatch.envs.matrix import Pinned, load_matrix
from gradwatch.envs.selection import choice_names, matrix_entries
from gradwatch.errors import UsageError
from gradwatch.files import write_atomically
from gradwatch.project import Project


class Listed(NamedTuple):
    name: str
    python: str
    tensorflow: str
    keras: str | None
    tfp: str | None
    quick: bool
    state: str
    size: int | None


def listed(project: Project, tf: str) -> Iterator[Listed]:
    matrix = load_matrix(project.matrix)
    for entry in matrix_entries(tf, matrix):
        locked = next(_with_locks(project, [entry]), None)
        size = locked.size if locked and locked.is_built else None
        keras, tfp = entry.version_of("keras"), entry.version_of("tensorflow-probability")
        yield Listed(
            name=entry.name,
            python=entry.python,
            tensorflow=str(entry.tensorflow),
            keras=str(keras) if keras else None,
            tfp=str(tfp) if tfp else None,
            quick=entry.name in matrix.quick,
            state="built" if size is not None else "not built" if locked else "needs lock",
            size=size,
        )


def lock(project: Project, tf: str, say: Say) -> Iterator[Path | None]:
    """For each entry, the lock written. With no `tf`, None for one that is current."""
    project.require_own_matrix("env lock")
    for entry in matrix_entries(tf or "all", load_matrix(project.matrix)):
        if not tf and any(_with_locks(project, [entry])):
            yield None
        else:
            path = project.locks / f"{entry.name}.txt"
            write_atomically(path, resolve(entry, say))
            yield path


def builds_to_prune(project: Project, tf: str) -> list[Path]:
    """With no `tf`, those that the matrix does not need."""
    matrix = load_matrix(project.matrix)
    if not tf:
        return pruning.all_but(list(_with_locks(project, matrix.entries)))
    names = choice_names(tf, matrix)
    return [folder for folder in owned_folders("envs") if folder.name.rpartition("-")[0] in names]


def _with_locks(project: Project, entries: Sequence[Pinned]) -> Iterator[Locked]:
    for entry in entries:
        with contextlib.suppress(UsageError):
            yield Locked(entry, read_lock(entry, project.locks))
