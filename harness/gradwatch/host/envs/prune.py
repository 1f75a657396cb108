"""Free the space under the home folder, touching only what gradwatch marked as its own."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from gradwatch.host.envs.home import discard_if_unused, owned_folders, size_of
from gradwatch.host.files import digest, write_atomically


class Pruned(NamedTuple):
    folder: Path
    size: int
    was_in_use: bool


def prune(doomed: Collection[Path], *, results_cache: bool) -> Iterator[Pruned]:
    """Delete these environments, then the interpreters that none needs, then the caches."""
    yield from map(_discard, (folder for folder in owned_folders("envs") if folder in doomed))
    links = (folder / "venv" / "bin" / "python" for folder in owned_folders("envs"))
    needed = {parent for link in links for parent in link.resolve().parents}
    yield from map(_discard, (f for f in owned_folders("pythons") if f.resolve() not in needed))
    caches = [f for f in owned_folders("caches") if results_cache or f.name == "resolver"]
    yield from map(_discard, caches)


def note_use(folder: Path, matrix: Path) -> None:
    """Note which matrix uses a build, so that another project's `env prune` keeps it."""
    note = folder / "used-by" / digest(str(matrix))
    if not note.exists():
        write_atomically(note, os.fsencode(matrix), durable=False)


def matrices_using(folder: Path) -> set[Path]:
    return {Path(os.fsdecode(note.read_bytes())) for note in folder.glob("used-by/[!.]*")}


def _discard(folder: Path) -> Pruned:
    size = size_of(folder)
    return Pruned(folder, size, was_in_use=not discard_if_unused(folder))
