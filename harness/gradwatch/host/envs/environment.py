"""The two kinds of environment: one that gradwatch builds from a lock, and one the user has."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gradwatch.host.envs.home import home, size_of
from gradwatch.host.envs.matrix import Pinned
from gradwatch.host.envs.platforms import REFERENCE
from gradwatch.host.envs.profiles import DEFAULT, Profile
from gradwatch.host.files import digest


@dataclass(frozen=True, kw_only=True)
class _Conditions:
    """With no `profile`, cases are measured under the default one, and scripts run as they are."""

    profile: Profile | None = None

    @property
    def profile_name(self) -> str | None:
        return None if self.profile is None or self.profile == DEFAULT else self.profile.name


@dataclass(frozen=True)
class Locked(_Conditions):
    entry: Pinned
    lock: str
    platform: str = REFERENCE.name
    # The matrix file that lists this environment, or None for a one-off.
    matrix: str | None = None

    @property
    def platform_name(self) -> str | None:
        return None if self.platform == REFERENCE.name else self.platform

    @property
    def name(self) -> str:
        return "+".join(filter(None, [self.entry.name, self.profile_name, self.platform_name]))

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.entry.python, self.lock)

    @property
    def folder(self) -> Path:
        """A changed lock names another folder, so a build in use is never rebuilt in place."""
        return home() / "envs" / f"{self.entry.name[:80]}-{self.fingerprint[:10]}"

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
        """The size that was noted at the build, since measuring every environment takes seconds."""
        noted = self.ready_mark.read_text()
        return int(noted) if noted.isdecimal() else size_of(self.folder)


@dataclass(frozen=True)
class Local(_Conditions):
    python: Path
    label: str = "local"
    # Such as `onednn+gpu`, or "" for none of them. None until TensorFlow has been asked.
    in_effect: str | None = None
    platform_name = None

    @property
    def profile_name(self) -> str | None:
        return super().profile_name if self.in_effect is None else self.in_effect or None

    @property
    def name(self) -> str:
        return "+".join(filter(None, [self.label, self.profile_name]))


Environment = Locked | Local
