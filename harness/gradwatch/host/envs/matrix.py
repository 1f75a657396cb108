"""The list of pinned environments that nox, CI and the report all read."""

import dataclasses
import datetime
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from gradwatch.host.envs.platforms import PLATFORMS, REFERENCE, Platform
from gradwatch.host.envs.profiles import DEFAULT, Profile
from gradwatch.host.errors import UsageError
from gradwatch.host.files import read_text, write_atomically
from gradwatch.host.packages import library_name, library_of
from gradwatch.host.tomltext import TomlText

MATRIX_FORMAT = 1


class Pinned(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What an environment holds: these packages, and their dependencies as of `date`."""

    name: str
    python: str
    date: datetime.date
    packages: tuple[str, ...]
    # The oldest Keras 3 that this TensorFlow accepts. No verdict is inferred for an older one.
    oldest_keras: Annotated[str, msgspec.Meta(pattern=r"^\d{1,4}(\.\d{1,4}){0,2}$")] | None = None
    # The packages that `track` adds once tf-keras has a release for this TensorFlow.
    awaits: tuple[str, ...] = ()

    def version_of(self, library: str) -> Version | None:
        for requirement in map(Requirement, self.packages):
            if library_name(requirement.name) == library:
                for pin in requirement.specifier:
                    if pin.operator == "==" and "*" not in pin.version:
                        return Version(pin.version)
        return None

    @property
    def tensorflow(self) -> Version:
        version = self.version_of("tensorflow")
        assert version is not None, "the matrix is validated when it is read"
        return version

    @property
    def series(self) -> str:
        return f"{self.tensorflow.major}.{self.tensorflow.minor}"

    @property
    def release(self) -> str:
        """The name without any moved package: `2.19` for `2.19+keras==3.16.0`."""
        return self.name.partition("+")[0]

    def with_keras(self, version: Version | str, date: datetime.date) -> "Pinned":
        """Return the pair of this release and another Keras, resolved as of `date`."""
        pin = f"keras=={version}"
        others = (text for text in self.packages if library_of(text) != "keras")
        return Pinned(f"{self.name}+{pin}", self.python, date, (*others, pin))

    def exists_on(self, platform: Platform) -> bool:
        return platform.distribution_of(self.tensorflow) is not None

    def on(self, platform: Platform) -> "Pinned":
        """Return the entry with that platform's TensorFlow. The matrix names Linux x86-64's."""
        is_as_written = platform == REFERENCE or self.tensorflow.is_devrelease
        return self if is_as_written else self.with_build_for(platform)

    def with_build_for(self, platform: Platform) -> "Pinned":
        pin = f"{platform.distribution_of(self.tensorflow)}=={self.tensorflow}"
        packages = (pin if library_of(text) == "tensorflow" else text for text in self.packages)
        return msgspec.structs.replace(self, packages=tuple(packages))


class _PairTable(msgspec.Struct, forbid_unknown_fields=True):
    release: str
    keras: str
    date: datetime.date


class _ProfileTable(msgspec.Struct, forbid_unknown_fields=True):
    variables: dict[str, str | int]
    requires: tuple[str, ...] = ()


class _MatrixFile(msgspec.Struct, forbid_unknown_fields=True):
    format: int = MATRIX_FORMAT
    quick: tuple[str, ...] = ("latest",)
    environment: tuple[object, ...] = ()
    pair: tuple[object, ...] = ()
    profile: dict[str, object] = {}


@dataclasses.dataclass(frozen=True)
class Matrix:
    """`entries` are the releases, and `pairs` those with another Keras. The oldest come first."""

    entries: tuple[Pinned, ...]
    quick: tuple[str, ...]
    profiles: tuple[Profile, ...] = ()
    pairs: tuple[Pinned, ...] = ()

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def named(self, name: str) -> Pinned | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    def pair_of(self, release: str, keras: Version) -> Pinned | None:
        own = (pair for pair in self.pairs if pair.release == release)
        return next((pair for pair in own if pair.version_of("keras") == keras), None)

    def as_on(self, platform: Platform) -> "Matrix":
        """If the platform has none of the `quick` releases, let `quick` mean the latest release."""
        has_quick = any(e.exists_on(platform) for e in self.entries if e.name in self.quick)
        return self if has_quick else dataclasses.replace(self, quick=(self.entries[-1].name,))

    def nearest(self, version: Version) -> Pinned:
        """The entry of the same minor release, or else the last one before it."""
        earlier = [e for e in self.entries if e.tensorflow.release[:2] <= version.release[:2]]
        return earlier[-1] if earlier else self.entries[0]


def load_matrix(path: Path, *, may_be_empty: bool = False) -> Matrix:
    if not path.exists():
        raise UsageError(f"There is no matrix at {path}. Start one: gradwatch env add VERSION")
    toml = TomlText(read_text(path), path)
    data = toml.parse()
    number = data.get("format", MATRIX_FORMAT)
    if isinstance(number, int) and number > MATRIX_FORMAT:
        raise toml.error("format", f"this gradwatch reads format {MATRIX_FORMAT}. Upgrade it.")
    if number != MATRIX_FORMAT:
        raise toml.error("format", f"write `format = {MATRIX_FORMAT}`, with no quotes.")
    declared = toml.convert(data, _MatrixFile)
    if not declared.environment and not may_be_empty:
        raise UsageError(f"{path} lists no environment. Add one: gradwatch env add VERSION")
    entries: dict[str, Pinned] = {}
    for index, table in enumerate(declared.environment):
        section = _section(toml, "environment", index)
        entry = section.convert(table, Pinned)
        _validate(entry, section)
        if entries.setdefault(entry.name, entry) is not entry:
            raise section.error("name", f"'{entry.name}' is used twice. Rename or remove one.")
    ordered = tuple(sorted(entries.values(), key=lambda entry: entry.tensorflow))
    for name in declared.quick:
        if name != "latest" and name not in entries and entries:
            raise toml.error("quick", f"'{name}' is no environment. Use {', '.join(entries)}.")
    quick = {*declared.quick, *(e.name for e in ordered[-1:] if "latest" in declared.quick)}
    profiles = tuple(_profile(name, table, toml) for name, table in declared.profile.items())
    pairs = {
        _pair(table, entries, _section(toml, "pair", index))
        for index, table in enumerate(declared.pair)
    }
    return Matrix(
        entries=ordered,
        quick=tuple(entry.name for entry in ordered if entry.name in quick),
        profiles=profiles,
        pairs=tuple(sorted(pairs, key=lambda p: (p.tensorflow, p.version_of("keras"), p.name))),
    )


def _pair(table: object, entries: dict[str, Pinned], toml: TomlText) -> Pinned:
    declared = toml.convert(table, _PairTable)
    if declared.release not in entries:
        problem = f"'{declared.release}' is no environment. Use {', '.join(entries)}."
        raise toml.error("release", problem)
    if not re.fullmatch(r"\d{1,4}\.\d{1,4}\.\d{1,4}", declared.keras):
        problem = f"'{declared.keras}' is no exact version of Keras. Write it like \"3.16.0\"."
        raise toml.error("keras", problem)
    release = entries[declared.release]
    return release.with_keras(declared.keras, max(declared.date, release.date))


def _profile(name: str, table: object, toml: TomlText) -> Profile:
    heading = f"profile.{name}"
    if not re.fullmatch(r"[A-Za-z][\w-]*", name) or name in (DEFAULT.name, *PLATFORMS):
        raise toml.error(name, f"'{name}' cannot name a profile. Use a name like \"gpu\".")
    declared = toml.convert(table, _ProfileTable, after=heading)
    for key, value in declared.variables.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", key) or "\0" in str(value):
            problem = (
                f"'{key}' cannot be set as a variable. Write it like TF_DETERMINISTIC_OPS = 1."
            )
            raise toml.error(key, problem, after=heading)
    _check_requirements(declared.requires, toml)
    variables = sorted((key, str(value)) for key, value in declared.variables.items())
    return Profile(name, tuple(variables), declared.requires)


def _section(toml: TomlText, table: str, index: int) -> TomlText:
    """The text of one entry, so that its errors do not point into another."""
    sections = list(re.finditer(rf"(?ms)^[ \t]*\[\[\s*{table}\b.*?(?=^[ \t]*\[\[|\Z)", toml.text))
    if index >= len(sections):
        return toml
    start, end = sections[index].span()
    return TomlText(toml.text[start:end], toml.path, 1 + toml.text.count("\n", 0, start))


def _validate(entry: Pinned, toml: TomlText) -> None:
    if not re.fullmatch(r"\w[\w.-]*", entry.name) or ".." in entry.name:
        raise toml.error("name", f"'{entry.name}' cannot name a file. Use a name like \"2.15\".")
    if entry.name in ("all", "quick", "latest", "nightly", "local"):
        raise toml.error("name", f"'{entry.name}' is reserved. Use a name like \"2.15\".")
    if not re.fullmatch(r"3\.\d+(\.\d+)?", entry.python):
        raise toml.error("python", f"'{entry.python}' is no Python version. Write \"3.11\".")
    _check_requirements((*entry.packages, *entry.awaits), toml)
    if entry.version_of("tensorflow") is None:
        raise toml.error("packages", 'pin TensorFlow exactly, like "tensorflow-cpu==2.15.1".')


def _check_requirements(requirements: tuple[str, ...], toml: TomlText) -> None:
    for requirement in requirements:
        try:
            library_of(requirement)
        except InvalidRequirement:
            problem = f"'{requirement}' is no requirement. Write it like \"keras==3.4.1\"."
            raise toml.error(requirement, problem) from None


def append_entry(path: Path, entry: Pinned) -> None:
    """Add to the end of the file, so that its comments and layout survive."""
    text = read_text(path) if path.exists() else f"format = {MATRIX_FORMAT}\n"
    optional = {"oldest_keras": entry.oldest_keras, "awaits": entry.awaits}
    more = "".join(f"{key} = {json.dumps(value)}\n" for key, value in optional.items() if value)
    write_atomically(
        path,
        f"{text.rstrip()}\n\n[[environment]]\n"
        f'name = "{entry.name}"\npython = "{entry.python}"\ndate = {entry.date}\n'
        f"{more}packages = [\n{_listed(entry.packages)}]\n",
    )


def append_pair(path: Path, pair: Pinned) -> None:
    write_atomically(
        path,
        f"{read_text(path).rstrip()}\n\n[[pair]]\n"
        f'release = "{pair.release}"\nkeras = "{pair.version_of("keras")}"\ndate = {pair.date}\n',
    )


def complete_entry(path: Path, name: str, added: Sequence[str], date: datetime.date) -> None:
    """Replace an entry's `awaits` with these packages, which go first, and change nothing else."""
    toml = TomlText(read_text(path), path)
    index = [table["name"] for table in toml.parse()["environment"]].index(name)
    old = _section(toml, "environment", index).text
    new = re.sub(r"(?m)^[ \t]*awaits\s*=\s*\[[^\]]*\].*\n?", "", old, count=1)
    new = re.sub(r"(?m)^([ \t]*date\s*=\s*)\S+", rf"\g<1>{date}", new, count=1)
    new = re.sub(
        r"(?m)^[ \t]*packages\s*=\s*\[\n?", f"packages = [\n{_listed(added)}", new, count=1
    )
    write_atomically(path, toml.text.replace(old, new, 1))


def _listed(packages: Sequence[str]) -> str:
    return "".join(f"    {json.dumps(package)},\n" for package in packages)
