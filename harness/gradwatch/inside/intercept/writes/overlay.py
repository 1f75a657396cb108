"""A copy-on-write view of a file system: reads see the originals, and changes go to one folder.

That folder holds the whole state, so that a script's worker processes share the view:

    files/PATH          what the script wrote at PATH
    deleted/HASH/NAME   says that the original NAME is gone from the folder with this hash
"""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import stat
import types
from typing import Dict, List, NamedTuple, Optional, Sequence
from urllib.parse import quote, unquote

# The functions as they are before any is replaced.
real = types.SimpleNamespace(**vars(os), open_file=io.open)

# What is written under these goes to the kernel or to a device, and is no file.
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev/fd", "\\\\.")
_MAX_SYMLINKS = 40


class Location(NamedTuple):
    """One path of the view.

    Attributes:
        path: What the script calls it: absolute, and with its symbolic links resolved.
        copy: Where changes to it go. It equals `path` where writes are not set aside.
        is_hidden: Whether the script has deleted the original, or a folder above it.
    """

    path: str
    copy: str
    is_hidden: bool = False


class Overlay:
    """The view of the local file system. Each `for_` method returns the path to really use."""

    def __init__(self, folder: str, exempt: Sequence[str] = ()) -> None:
        self.folder = os.path.realpath(folder)
        self._files = os.path.join(self.folder, "files")
        self._deleted = os.path.join(self.folder, "deleted")
        exempt = [self.folder, *map(os.path.realpath, exempt), *_SYSTEM_FOLDERS]
        self._exempt = tuple(path + os.sep for path in exempt)

    def for_reading(self, path: str, follow: bool = True) -> str:
        """Returns `path` itself unless the script's changes affect it."""
        if not path or not (real.access(self._files, os.F_OK) or self._has_deletions()):
            return path
        actual = self.actual(self.locate(path, follow))
        if actual.startswith(self._files) or _inode(actual, follow) != _inode(path, follow):
            return actual
        return path

    def for_writing(self, path: str, follow: bool = True, keep_contents: bool = True) -> str:
        """Copies the original on first use. Devices and pipes are written directly."""
        location = self.locate(path, follow)
        mode = self.mode(location)
        if mode and not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):
            return self.actual(location)
        self._make_parent(location)
        if mode and not mode_of(location.copy):
            if not keep_contents and not real.access(location.path, os.W_OK):
                raise os_error(errno.EACCES, path)
            self._copy(location.path, location.copy, keep_contents)
        return location.copy

    def for_replacing(self, path: str) -> str:
        return self.for_writing(path, keep_contents=False)

    def for_creating(self, path: str) -> str:
        location = self.locate(path, follow=False)
        if self.mode(location):
            raise os_error(errno.EEXIST, path)
        self._make_parent(location)
        return location.copy

    def for_output(self, path: str) -> str:
        """For a writer that creates its own folders, or adds suffixes to `path`."""
        folder = location = self.locate(path)
        while not stat.S_ISDIR(self.mode(folder)) and os.path.dirname(folder.path) != folder.path:
            folder = self.locate(os.path.dirname(folder.path))
        make_folders(folder.copy)
        return location.copy

    def remove(self, path: str, is_folder: bool = False, recursively: bool = False) -> None:
        location = self.locate(path, follow=False)
        mode = self.mode(location)
        if not mode:
            raise os_error(errno.ENOENT, path)
        if not recursively and stat.S_ISDIR(mode) != is_folder:
            raise os_error(errno.ENOTDIR if is_folder else errno.EISDIR, path)
        if not recursively and is_folder and self.entries(location):
            raise os_error(errno.ENOTEMPTY, path)
        self.hide(location)
        _remove_tree(location.copy)

    def rename(self, source: str, target: str) -> None:
        old, new = self.locate(source, follow=False), self.locate(target, follow=False)
        old_mode, new_mode = self.mode(old), self.mode(new)
        if not old_mode:
            raise os_error(errno.ENOENT, source)
        if old.path == new.path:
            return
        if new_mode and stat.S_ISDIR(old_mode) != stat.S_ISDIR(new_mode):
            raise os_error(errno.EISDIR if stat.S_ISDIR(new_mode) else errno.ENOTDIR, target)
        if stat.S_ISDIR(new_mode) and self.entries(new):
            raise os_error(errno.ENOTEMPTY, target)
        self._make_parent(new)
        self._make_parent(old)
        self._copy_tree(old, old.copy)
        try:
            real.replace(old.copy, new.copy)
        except OSError as error:
            # The script's temporary folder can be on another disk than the copies.
            if error.errno != errno.EXDEV:
                raise
            _remove_tree(new.copy)
            self._copy_tree(old, new.copy)
            _remove_tree(old.copy)
        self.hide(old)
        self.hide(new)

    def entries(self, folder: Location) -> Dict[str, str]:
        """Returns each name in the folder, with the real folder that holds it."""
        if not stat.S_ISDIR(self.mode(folder)):
            raise os_error(errno.ENOTDIR if self.mode(folder) else errno.ENOENT, folder.path)
        deleted = set(_names_in(self._markers(folder.path)))
        originals = [] if folder.is_hidden else self._original_names(folder.path)
        holders = {name: folder.path for name in originals if name not in deleted}
        for name in sorted(_names_in(folder.copy)):
            holders[name] = folder.copy
        return holders

    def is_changed(self, folder: Location) -> bool:
        """Whether anything was written under the folder, or anything at all was deleted."""
        return folder.copy != folder.path and (bool(mode_of(folder.copy)) or self._has_deletions())

    def hide(self, location: Location) -> None:
        """Takes the original out of the view."""
        if location.copy == location.path or location.is_hidden:
            return
        if self._may_have_original(location.path):
            parent, name = os.path.split(location.path)
            make_folders(self._markers(parent))
            real.open_file(os.path.join(self._markers(parent), name), "wb").close()

    def locate(self, path: str, follow: bool = True) -> Location:
        if not path:
            raise os_error(errno.ENOENT, path)
        if os.name == "nt":
            path = os.path.abspath(path)
        elif not os.path.isabs(path):
            path = os.path.join(real.getcwd(), path)
        return self._resolve(self.as_seen(path), follow, _MAX_SYMLINKS)

    def as_seen(self, path: str) -> str:
        """Turns the path of a copy back into the path that it stands for."""
        if not (path + os.sep).startswith(self._files + os.sep):
            return path
        path = path[len(self._files) :]
        if os.name == "nt":
            drive, _, rest = path[1:].partition(os.sep)
            return unquote(drive) + os.sep + rest
        return path or os.sep

    def actual(self, location: Location) -> str:
        """The copy if there is one. A folder that exists on both sides is read at the original."""
        mode = mode_of(location.copy)
        if location.is_hidden or (mode and not (stat.S_ISDIR(mode) and mode_of(location.path))):
            return location.copy
        return location.path

    def mode(self, location: Location) -> int:
        """The `st_mode` of the path in the view, or 0 if nothing is there."""
        return mode_of(self.actual(location))

    def child(self, folder: Location, name: str) -> Location:
        path = os.path.join(folder.path, name)
        if (path + os.sep).startswith(self._exempt):
            return Location(path, path)
        is_hidden = folder.is_hidden or self._is_deleted(folder.path, name)
        return Location(path, os.path.join(folder.copy, name), is_hidden)

    def _resolve(self, path: str, follow: bool, symlinks_left: int) -> Location:
        if not symlinks_left:
            raise os_error(errno.ELOOP, path)
        drive, rest = os.path.splitdrive(path)
        if (drive + os.sep).startswith(self._exempt):
            return Location(path, path)
        names = [name for name in rest.split(os.sep) if name not in ("", os.curdir)]
        trail = [Location(drive + os.sep, os.path.join(self._files, quote(drive, safe="")))]
        for position, name in enumerate(names, start=1):
            if name == os.pardir:
                trail = trail[:-1] or trail
                continue
            location = self.child(trail[-1], name)
            if (follow or position < len(names)) and stat.S_ISLNK(self.mode(location)):
                target = os.path.join(trail[-1].path, real.readlink(self.actual(location)))
                # A link in /proc to a pipe or to a deleted file can only be opened as it is.
                if mode_of(target) or not location.path.startswith("/proc/"):
                    target = os.path.join(self.as_seen(target), *names[position:])
                    return self._resolve(target, follow, symlinks_left - 1)
            trail.append(location)
        return trail[-1]

    def _make_parent(self, location: Location) -> None:
        mode = self.mode(self.locate(os.path.dirname(location.path)))
        if not stat.S_ISDIR(mode):
            raise os_error(errno.ENOTDIR if mode else errno.ENOENT, location.path)
        make_folders(os.path.dirname(location.copy))

    def _copy_tree(self, location: Location, target: str) -> None:
        if not mode_of(target):
            self._copy(self.actual(location), target)
        if stat.S_ISDIR(self.mode(location)):
            for name in self.entries(location):
                self._copy_tree(self.child(location, name), os.path.join(target, name))

    def _copy(self, source: str, target: str, keep_contents: bool = True) -> None:
        status = real.lstat(source)
        if stat.S_ISDIR(status.st_mode):
            make_folders(target)
        elif stat.S_ISLNK(status.st_mode):
            real.symlink(real.readlink(source), target)
        elif not stat.S_ISREG(status.st_mode):
            raise os_error(errno.EPERM, source)
        else:
            partial = os.path.join(os.path.dirname(target), os.urandom(16).hex())
            with real.open_file(partial, "wb") as copy:
                if keep_contents:
                    with real.open_file(source, "rb") as original:
                        shutil.copyfileobj(original, copy, 2**20)
            real.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
            real.chmod(partial, stat.S_IMODE(status.st_mode))
            # Unlike a rename, a link cannot replace a copy that another worker has just made.
            with contextlib.suppress(FileExistsError):
                real.link(partial, target)
            real.unlink(partial)

    def _original_names(self, folder: str) -> List[str]:
        return _names_in(folder)

    def _may_have_original(self, path: str) -> bool:
        return bool(mode_of(path))

    def _has_deletions(self) -> bool:
        return bool(real.access(self._deleted, os.F_OK))

    def _is_deleted(self, folder: str, name: str) -> bool:
        return self._has_deletions() and bool(mode_of(os.path.join(self._markers(folder), name)))

    def _markers(self, folder: str) -> str:
        return os.path.join(self._deleted, hashlib.sha256(os.fsencode(folder)).hexdigest()[:32])


def os_error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def mode_of(path: str) -> int:
    """The real `st_mode`, without following a symbolic link, or 0 if nothing is there."""
    try:
        return int(real.lstat(path).st_mode)
    except OSError:
        return 0


def make_folders(path: str) -> None:
    if not mode_of(path):
        make_folders(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            real.mkdir(path)


def _inode(path: str, follow: bool) -> Optional[int]:
    try:
        return int(real.stat(path, follow_symlinks=follow).st_ino)
    except OSError:
        return None


def _names_in(folder: str) -> List[str]:
    try:
        return list(real.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _remove_tree(path: str) -> None:
    if stat.S_ISDIR(mode_of(path)):
        for name in real.listdir(path):
            _remove_tree(os.path.join(path, name))
        real.rmdir(path)
    elif mode_of(path):
        real.unlink(path)
