"""The list of pinned environments that nox, CI and the report all read."""

import datetime
import json
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from gradwatch.errors import UsageError
from gradwatch.files import read_text, write_atomically
from gradwatch.packages import library_name, library_of
from gradwatch.tomltext import TomlText

MATRIX_FORMAT = 1


class Pinned(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What an environment holds: these packages, and their dependencies as of `date`."""

    name: str
    python: str
    date: datetime.date
    packages: tuple[str, ...]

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


class _MatrixFile(msgspec.Struct, forbid_unknown_fields=True):
    format: int = MATRIX_FORMAT
    quick: tuple[str, ...] = ("latest",)
    environment: tuple[object, ...] = ()


@dataclass(frozen=True)
class Matrix:
    """The entries are ordered from the oldest TensorFlow to the newest."""

    entries: tuple[Pinned, ...]
    quick: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def named(self, name: str) -> Pinned | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    def nearest(self, version: Version) -> Pinned:
        """The entry of the same minor release, or else the last one before it."""
        earlier = [e for e in self.entries if e.tensorflow.release[:2] <= version.release[:2]]
        return earlier[-1] if earlier else self.entries[0]


def load_matrix(path: Path) -> Matrix:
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
    if not declared.environment:
        raise UsageError(f"{path} lists no environment. Add one: gradwatch env add VERSION")
    entries: dict[str, Pinned] = {}
    for index, table in enumerate(declared.environment):
        section = _section(toml, index)
        entry = section.convert(table, Pinned)
        _validate(entry, section)
        if entries.setdefault(entry.name, entry) is not entry:
            raise section.error("name", f"'{entry.name}' is used twice. Rename or remove one.")
    ordered = tuple(sorted(entries.values(), key=lambda entry: entry.tensorflow))
    for name in declared.quick:
        if name != "latest" and name not in entries:
            raise toml.error("quick", f"'{name}' is no environment. Use {', '.join(entries)}.")
    quick = {ordered[-1].name if name == "latest" else name for name in declared.quick}
    return Matrix(ordered, tuple(entry.name for entry in ordered if entry.name in quick))


def _section(toml: TomlText, index: int) -> TomlText:
    """The text of one entry, so that its errors do not point into another."""
    starts = [match.start() for match in re.finditer(r"(?m)^[ \t]*\[\[", toml.text)]
    if index >= len(starts):
        return toml
    start, end = [*starts, len(toml.text)][index : index + 2]
    return TomlText(toml.text[start:end], toml.path, 1 + toml.text.count("\n", 0, start))


def _validate(entry: Pinned, toml: TomlText) -> None:
    if not re.fullmatch(r"\w[\w.-]*", entry.name) or ".." in entry.name:
        raise toml.error("name", f"'{entry.name}' cannot name a file. Use a name like \"2.15\".")
    if entry.name in ("all", "quick", "latest", "nightly", "local"):
        raise toml.error("name", f"'{entry.name}' is reserved. Use a name like \"2.15\".")
    if not re.fullmatch(r"3\.\d+(\.\d+)?", entry.python):
        raise toml.error("python", f"'{entry.python}' is no Python version. Write \"3.11\".")
    for requirement in entry.packages:
        try:
            library_of(requirement)
        except InvalidRequirement:
            problem = f"'{requirement}' is no requirement. Write it like \"keras==3.4.1\"."
            raise toml.error(requirement, problem) from None
    if entry.version_of("tensorflow") is None:
        raise toml.error("packages", 'pin TensorFlow exactly, like "tensorflow-cpu==2.15.1".')


def append_entry(path: Path, entry: Pinned) -> None:
    """Add to the end of the file, so that its comments and layout survive."""
    text = read_text(path) if path.exists() else f"format = {MATRIX_FORMAT}\n"
    packages = "".join(f"    {json.dumps(package)},\n" for package in entry.packages)
    write_atomically(
        path,
        f"{text.rstrip()}\n\n[[environment]]\n"
        f'name = "{entry.name}"\npython = "{entry.python}"\ndate = {entry.date}\n'
        f"packages = [\n{packages}]\n",
    )
