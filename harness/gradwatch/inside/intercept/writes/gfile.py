"""Route `tf.io.gfile` through the overlay, for local paths and for remote ones such as gs://."""

import contextlib
import errno
import fnmatch
import functools
import os
import posixpath
import re
import shutil
import stat
import threading
from typing import Any, Callable, Iterator, List, Tuple

from gradwatch.inside.intercept.writes.arguments import redirecting
from gradwatch.inside.intercept.writes.overlay import (
    Location,
    Overlay,
    make_folders,
    mode_of,
    real,
)

_SCHEME = re.compile(r"([a-zA-Z][\w.+-]*)://([^/]*)(.*)", re.DOTALL)
_WILDCARD = re.compile(r"[*?\[]")
_ERRORS = {
    errno.ENOENT: "NotFoundError",
    errno.EEXIST: "AlreadyExistsError",
    errno.EACCES: "PermissionDeniedError",
}


class RemoteOverlay(Overlay):
    """Keeps its copies under `remote/SCHEME/`, and only ever reads from the remote file system."""

    def __init__(self, folder: str, file_io: Any) -> None:
        super().__init__(folder)
        self._file_io, self._thread = file_io, threading.local()

    @property
    def is_reading_original(self) -> bool:
        return getattr(self._thread, "is_reading_original", False)

    def for_reading(self, path: str, follow: bool = True) -> str:
        location = self.locate(path)
        return location.copy if self.actual(location) == location.copy else path

    def for_writing(self, path: str, follow: bool = True, keep_contents: bool = True) -> str:
        location = self.locate(path)
        self._make_parent(location)
        if keep_contents and self.mode(location):
            self._copy_tree(location, location.copy)
        return location.copy

    def for_output(self, path: str) -> str:
        return self.for_replacing(path)

    def locate(self, path: str, follow: bool = True) -> Location:
        scheme, _, rest = path.partition("://")
        location = Location(f"{scheme}://", os.path.join(self.folder, "remote", scheme))
        for name in filter(None, posixpath.normpath("/" + rest).split("/")):
            location = self.child(location, name)
        return location

    def child(self, folder: Location, name: str) -> Location:
        is_hidden = folder.is_hidden or self._is_deleted(folder.path, name)
        path = posixpath.join(folder.path, name)
        return Location(path, os.path.join(folder.copy, name), is_hidden)

    def actual(self, location: Location) -> str:
        return location.copy if location.is_hidden or mode_of(location.copy) else location.path

    def mode(self, location: Location) -> int:
        if self.actual(location) == location.copy:
            return mode_of(location.copy)
        with self._originals() as file_io:
            if file_io.is_directory(location.path):
                return stat.S_IFDIR
            return stat.S_IFREG if file_io.file_exists(location.path) else 0

    def _original_names(self, folder: str) -> List[str]:
        with self._originals() as file_io:
            names = file_io.list_directory(folder) if file_io.is_directory(folder) else []
        return [name.rstrip("/") for name in names]

    def _copy(self, source: str, target: str, keep_contents: bool = True) -> None:
        with self._originals() as file_io:
            if file_io.is_directory(source):
                make_folders(target)
                return
            with file_io.FileIO(source, "rb") as original, real.open_file(target, "wb") as copy:
                shutil.copyfileobj(original, copy, 2**20)

    def _make_parent(self, location: Location) -> None:
        make_folders(os.path.dirname(location.copy))

    def _may_have_original(self, path: str) -> bool:
        return True

    @contextlib.contextmanager
    def _originals(self) -> Iterator[Any]:
        """In this context, this thread's reads bypass the overlay. Its writes never do."""
        self._thread.is_reading_original = True
        try:
            yield self._file_io
        finally:
            self._thread.is_reading_original = False


class FileSystems:
    """Gives each path that TensorFlow takes to the local overlay or to the remote one."""

    def __init__(self, local: Overlay, file_io: Any) -> None:
        self.local, self._remote = local, RemoteOverlay(local.folder, file_io)
        self._errors = file_io.errors

    def for_reading(self, path: str) -> str:
        overlay, name = self._overlay_of(path)
        actual = name if self._remote.is_reading_original else overlay.for_reading(name)
        return path if actual == name else actual

    def for_reading_by(self, suffix: str, path: str) -> str:
        """For a checkpoint or a folder, which is read from where its file `path + suffix` is."""
        actual = self.for_reading(path + suffix)
        if actual != path + suffix and actual.endswith(suffix.lstrip("/")):
            return actual[: -len(suffix)]
        return path if suffix.startswith("/") else self.for_reading(path)

    def for_output(self, path: str) -> str:
        overlay, name = self._overlay_of(path)
        return overlay.for_output(name)

    def for_writing(self, path: str, keep_contents: bool = False) -> str:
        overlay, name = self._overlay_of(path)
        with self._tensorflow_errors():
            return overlay.for_writing(name, keep_contents=keep_contents)

    def glob(self, pattern: str) -> List[str]:
        """TensorFlow's rules: a wildcard stays within one name, and also matches hidden files."""
        folder, rest = _split_at_wildcard(pattern)
        found = [folder]
        for part in filter(None, rest.split("/")):
            found = [
                posixpath.join(each, name) for each in found for name in self._match(each, part)
            ]
        return found

    def may_change_matches(self, pattern: str) -> bool:
        overlay, folder = self._overlay_of(_split_at_wildcard(pattern)[0])
        is_moved = overlay.for_reading(folder) != folder
        return bool(pattern) and (is_moved or overlay.is_changed(overlay.locate(folder)))

    def replacements(self) -> List[Tuple[str, Callable[..., Any]]]:
        """Returns `around(original, ...)` for the names of TensorFlow's C++ file functions.

        In TensorFlow 1 these take a status as their last argument, which may stay as it is.
        """
        reading = redirecting(0, "filename", self.for_reading)
        readers = "FileExists IsDirectory Stat ReadFileToString CreateBufferedInputStream"
        return [
            *((name, reading) for name in [*readers.split(), "BufferedInputStream"]),
            ("HasAtomicMove", redirecting(0, "path", self.for_output)),
            ("WriteStringToFile", redirecting(0, "filename", self.for_writing)),
            ("WritableFile", self._open_for_writing),
            ("CreateWritableFile", self._open_for_writing),
            ("CreateDir", self._create_folder),
            ("RecursivelyCreateDir", self._create_folders),
            ("DeleteFile", functools.partial(self._delete, False)),
            ("DeleteRecursively", functools.partial(self._delete, True)),
            ("CopyFile", self._copy),
            ("RenameFile", self._rename),
            ("GetChildren", self._children),
            ("GetMatchingFiles", self._matching),
        ]

    def _open_for_writing(self, original: Any, path: Any, mode: Any, *status: Any) -> Any:
        actual = self.for_writing(os.fsdecode(path), keep_contents="a" in os.fsdecode(mode))
        return original(os.fsencode(actual), mode, *status)

    def _create_folder(self, original: Any, path: Any, *status: Any) -> None:
        overlay, name = self._overlay_of(path)
        with self._tensorflow_errors(), contextlib.suppress(FileExistsError):
            real.mkdir(overlay.for_creating(name))

    def _create_folders(self, original: Any, path: Any, *status: Any) -> None:
        overlay, name = self._overlay_of(path)
        with self._tensorflow_errors():
            if overlay is self._remote:
                make_folders(overlay.locate(name).copy)
            elif name:
                os.makedirs(name, exist_ok=True)

    def _delete(self, recursively: bool, original: Any, path: Any, *status: Any) -> None:
        overlay, name = self._overlay_of(path)
        with self._tensorflow_errors():
            overlay.remove(name, recursively=recursively)

    def _copy(self, original: Any, source: Any, target: Any, overwrite: bool, *status: Any) -> None:
        self._check_target(target, overwrite)
        source = self.for_reading(os.fsdecode(source))
        if not self._mode(source):
            raise self._errors.NotFoundError(None, None, f"{source}; No such file or directory")
        target = self.for_writing(os.fsdecode(target))
        original(os.fsencode(source), os.fsencode(target), True, *status)

    def _rename(self, original: Any, source: Any, target: Any, overwrite: bool, *_: Any) -> None:
        self._check_target(target, overwrite)
        (overlay, old), (other, new) = self._overlay_of(source), self._overlay_of(target)
        if overlay is not other:
            message = f"Renaming {old} to {new} not implemented"
            raise self._errors.UnimplementedError(None, None, message)
        with self._tensorflow_errors():
            overlay.rename(old, new)

    def _children(self, original: Any, path: Any, *status: Any) -> Any:
        if self._remote.is_reading_original:
            return original(path, *status)
        overlay, name = self._overlay_of(path)
        if overlay is self._remote and not overlay.is_changed(overlay.locate(name)):
            return original(path, *status)
        with self._tensorflow_errors():
            return list(overlay.entries(overlay.locate(name)))

    def _matching(self, original: Any, pattern: Any, *status: Any) -> Any:
        if self.may_change_matches(os.fsdecode(pattern)):
            return self.glob(os.fsdecode(pattern))
        return original(pattern, *status)

    def _match(self, folder: str, pattern: str) -> List[str]:
        if not _WILDCARD.search(pattern):
            return [pattern] if self._mode(posixpath.join(folder, pattern)) else []
        overlay, name = self._overlay_of(folder)
        try:
            names = overlay.entries(overlay.locate(name))
        except OSError:
            return []
        return fnmatch.filter(names, pattern.replace("[^", "[!"))

    def _check_target(self, path: Any, overwrite: bool) -> None:
        if not overwrite and self._mode(path):
            raise self._errors.AlreadyExistsError(None, None, "file already exists")

    def _mode(self, path: Any) -> int:
        overlay, name = self._overlay_of(path)
        return overlay.mode(overlay.locate(name))

    def _overlay_of(self, path: Any) -> Tuple[Overlay, str]:
        name = os.fsdecode(path)
        uri = _SCHEME.fullmatch(name)
        if uri is None:
            return self.local, name
        return (self.local, uri.group(3)) if uri.group(1) == "file" else (self._remote, name)

    @contextlib.contextmanager
    def _tensorflow_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = getattr(self._errors, _ERRORS.get(error.errno or 0, "FailedPreconditionError"))
            raise kind(None, None, f"{error.filename}; {error.strerror}") from None


def _split_at_wildcard(pattern: str) -> Tuple[str, str]:
    """The folder that is written out in full, and the rest."""
    fixed = _WILDCARD.split(pattern)[0]
    end = fixed.rfind("/") + 1
    return fixed[:end] or os.curdir, pattern[end:]
