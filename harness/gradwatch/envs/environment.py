"""The two kinds of environment: one that gradwatch builds from a lock, and one the user has."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gradwatch.envs.home import home, size_of
from gradwatch.envs.matrix import Pinned
from gradwatch.files import digest


@dataclass(frozen=True)
class Locked:
    entry: Pinned
    lock: str

    @property
    def name(self) -> str:
        return self.entry.name

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.entry.python, self.lock)

    @property
    def folder(self) -> Path:
        """A changed lock names another folder, so a build in use is never rebuilt in place."""
        return home() / "envs" / f"{self.name[:80]}-{self.fingerprint[:10]}"

    @property
    def python(self) -> Path:
        return self.folder / "venv" / "bin" / "python"

    @property
    def ready_mark(self) -> Path:
        return self.folder / "ready"

    @property
    def is_built(self) -> bool:
        return self.ready_mark.exists() and self.python.exists()

    @property
    def size(self) -> int:
        """As noted when it was built: walking 29 environments takes many seconds."""
        noted = self.ready_mark.read_text()
        return int(noted) if noted.isdecimal() else size_of(self.folder)


@dataclass(frozen=True)
class Local:
    python: Path
    name: str = "local"


Environment = Locked | Local
