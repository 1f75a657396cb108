"""Read files however an editor saved them, and write them so that no reader sees a part."""

import codecs
import hashlib
import io
import os
import tokenize
import uuid
from pathlib import Path

from gradwatch.errors import HarnessError, UsageError

MIB = 2**20
SOURCE_LIMIT = 1 * MIB
DATA_LIMIT = 64 * MIB


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise UsageError(
            f"{path} is larger than the limit of {limit // MIB} MiB. "
            "Check that it is the right file, or move its data out of it."
        )
    return data


def read_text(path: Path, limit: int = SOURCE_LIMIT) -> str:
    """Text with plain newlines, from UTF-8 or from UTF-16 with a byte order mark."""
    return _decode(path, read_bytes(path, limit), "utf-8-sig")


def read_python(path: Path) -> str:
    """Like `read_text`, but a declared encoding is honoured."""
    data = read_bytes(path, SOURCE_LIMIT)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    except SyntaxError:
        encoding = "utf-8-sig"
    return _decode(path, data, encoding)


def _decode(path: Path, data: bytes, encoding: str) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}:{line}: this is not valid {error.encoding} text. Save the file as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    data = content.encode() if isinstance(content, str) else content
    try:
        # Renaming would put a file in the place of a device, a pipe or a link.
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data, durable)
    except OSError as error:
        raise HarnessError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from None


def _replace(path: Path, data: bytes, durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(data)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:20]
