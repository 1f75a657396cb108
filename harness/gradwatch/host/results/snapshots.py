"""What `compare --save` stores: a manifest, and beside it one folder with a training log.

The manifest is replaced last and atomically, so a reader sees the old snapshot or the new one.
"""

import hashlib
import re
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from gradwatch.host.errors import UsageError
from gradwatch.host.files import DATA_LIMIT, MIB, digest, read_text, write_atomically
from gradwatch.host.results.script_runs import GraphRun, ScriptRun
from gradwatch.shared.training_log import salted_digest

SNAPSHOT_FORMAT = 2
_MANIFEST = "snapshot.json"
_OWN_FOLDER = re.compile(r"data-[0-9a-f]{20}")
_ITERATIONS = 600_000
_REMEDY = "Save it again with `gradwatch compare --save`."


class SavedScript(msgspec.Struct, frozen=True):
    """The script that a snapshot was saved from. Its text and its arguments may hold secrets.

    With a `salt`, `digest` is a salted digest of the text, and `arguments` holds one of all the
    arguments. Format 1 has no salt, and holds the arguments themselves.
    """

    name: str
    digest: str
    arguments: list[str]
    salt: str = ""

    @classmethod
    def of(
        cls, name: str, texts: Sequence[str], arguments: Sequence[str], salt: str | None = None
    ) -> "SavedScript":
        """Describe a script with the salt of the snapshot to compare it with, or with a new one."""
        salt = secrets.token_hex(16) if salt is None else salt
        if not salt:
            return cls(name, digest(*texts), list(arguments))
        of_texts, of_arguments = (
            salted_digest(digest(*parts), salt, _ITERATIONS) for parts in (texts, arguments)
        )
        return cls(name, of_texts, [of_arguments], salt)


class SavedRun(msgspec.Struct, frozen=True):
    """`steps` is the number of steps that were asked for, and `files` has each file's SHA-256."""

    script: SavedScript
    steps: int
    run: ScriptRun
    files: dict[str, str] = {}
    # This is stored only for a script whose graphs may give other results than eager execution.
    in_graphs: GraphRun | None = None

    @property
    def data_folder(self) -> str:
        return f"data-{digest(*self.files, *self.files.values())}"


class _Manifest(msgspec.Struct):
    format: int
    checksum: str = ""
    saved: object = None


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but a snapshot which may be replaced."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder for the snapshot.")
    others = [p.name for p in folder.glob("*") if not _is_ours(p) and not p.name.startswith(".")]
    if others and not _is_ours(folder / _MANIFEST):
        raise UsageError(f"{folder} holds other files, such as {others[0]}. Name an empty folder.")
    if (folder / _MANIFEST).exists():
        _refuse_newer(folder)


def write_snapshot(folder: Path, log_folder: Path, saved: SavedRun) -> None:
    """Move a redacted log into `folder`. An earlier snapshot stays whole until the last moment."""
    files = {path.name: _checksum(path) for path in sorted(log_folder.iterdir())}
    saved = msgspec.structs.replace(saved, files=files)
    data = folder / saved.data_folder
    data.mkdir(parents=True, exist_ok=True)
    for name in files:
        shutil.move(log_folder / name, data / name)
    plain = msgspec.to_builtins(saved)
    manifest = _Manifest(SNAPSHOT_FORMAT, _checksum_of_manifest(plain), plain)
    write_atomically(folder / _MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    for stale in filter(_is_ours, folder.glob("data-*")):
        if stale != data:
            shutil.rmtree(stale)


def read_snapshot(folder: Path) -> SavedRun:
    if not (folder / _MANIFEST).is_file():
        raise UsageError(f"There is no snapshot in {folder}. Make one: gradwatch compare --save")
    _refuse_newer(folder)
    try:
        manifest = msgspec.json.decode(read_text(folder / _MANIFEST, DATA_LIMIT), type=_Manifest)
        saved = msgspec.convert(manifest.saved, SavedRun)
    except (msgspec.DecodeError, RecursionError, UsageError):
        raise _damaged(folder, f"{_MANIFEST} cannot be read") from None
    is_known = 1 <= manifest.format <= SNAPSHOT_FORMAT
    if not is_known or manifest.checksum != _checksum_of_manifest(manifest.saved):
        raise _damaged(folder, f"{_MANIFEST} is not as it was written")
    for name, checksum in saved.files.items():
        path = folder / saved.data_folder / name
        if not path.is_file() or _checksum(path) != checksum:
            problem = "is not as it was written" if path.is_file() else "is missing"
            raise _damaged(folder, f"{saved.data_folder}/{name} {problem}")
    return saved


def _refuse_newer(folder: Path) -> None:
    found = re.search(rb'"format":\s*(\d+)', (folder / _MANIFEST).read_bytes()[:200])
    if found and int(found[1]) > SNAPSHOT_FORMAT:
        raise UsageError(
            f"The snapshot in {folder} has format {int(found[1])}, and this gradwatch reads format "
            f"{SNAPSHOT_FORMAT}. Upgrade gradwatch; the snapshot was left as it is."
        )


def _is_ours(path: Path) -> bool:
    if path.name == _MANIFEST:
        has_data = any(map(_is_ours, path.parent.glob("data-*")))
        return path.is_file() and (has_data or b'"checksum"' in path.read_bytes()[:200])
    return path.is_dir() and bool(_OWN_FOLDER.fullmatch(path.name))


def _damaged(folder: Path, problem: str) -> UsageError:
    return UsageError(f"The snapshot in {folder} is damaged: {problem}. {_REMEDY}")


def _checksum_of_manifest(plain: object) -> str:
    """The content is hashed and not the file, since git or an editor may change its line ends."""
    return digest(msgspec.json.encode(plain, order="sorted").decode())


def _checksum(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(MIB):
            checksum.update(block)
    return checksum.hexdigest()
