"""Route `open`, `os` and imports through the overlay. `shutil`, `pathlib` and NumPy use those."""

import contextlib
import functools
import gc
import importlib
import importlib.machinery
import io
import os
import sys
import sysconfig
import types
from typing import Any, Callable, Dict, Iterator, List, Optional

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.writes.arguments import (
    Redirect,
    is_path,
    redirected,
    redirecting,
    subclass,
)
from gradwatch.inside.intercept.writes.overlay import Overlay, mode_of, real

_READING = "stat lstat access readlink statvfs pathconf getxattr listxattr chdir"
_CHANGING = "truncate utime chmod lchmod chown lchown chflags lchflags setxattr removexattr"
_CREATING = "mkdir mkfifo mknod"
_NOT_FOLLOWING_LINKS = ("lstat", "readlink", "lchmod", "lchown", "lchflags", "islink", "lexists")
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MACOS_F_GETPATH = 50


class _Builtin:
    """Takes the place of a built-in function. Like one, it does not become a method in a class."""

    # AutoGraph does not convert what has this attribute.
    autograph_info__ = None

    def __init__(self, original: Any, around: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._call, self._name = functools.partial(around, original), str(original.__name__)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._call(*arguments, **options)

    def __reduce__(self) -> str:
        return self._name


class _DirEntry:
    """An `os.DirEntry` of an original or a copy, under the path by which the script knows it."""

    def __init__(self, entry: Any, folder: Any, resolved_folder: str) -> None:
        self.name = os.fsencode(entry.name) if isinstance(folder, bytes) else entry.name
        self.path = os.path.join(folder, self.name)
        self._entry, self._resolved = entry, os.path.join(resolved_folder, entry.name)

    def __fspath__(self) -> Any:
        return self.path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._resolved, follow_symlinks=follow_symlinks)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        if follow_symlinks and self._entry.is_symlink():
            return os.path.isdir(self._resolved)
        return bool(self._entry.is_dir(follow_symlinks=False))

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        if follow_symlinks and self._entry.is_symlink():
            return os.path.isfile(self._resolved)
        return bool(self._entry.is_file(follow_symlinks=False))


class _ScandirIterator(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    def __init__(self, entries: List[_DirEntry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_DirEntry]:
        return self

    def __next__(self) -> _DirEntry:
        return next(self._entries)

    def __exit__(self, *error: Any) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class _FileFunctions:
    """Each public method is called with the built-in function that it replaces."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay

    def open_file(
        self, original: Any, file: Any, mode: str = "r", *more: Any, **options: Any
    ) -> Any:
        # An opener of the script's own calls `os.open`.
        if options.get("opener") or not isinstance(mode, str):
            return original(file, mode, *more, **options)
        redirect = self._for_opening(not {*mode}.isdisjoint("wax+"), "w" in mode, "x" in mode)
        return _call(original, file, redirect, mode, *more, **options)

    def open(self, original: Any, path: Any, flags: int, *more: Any, **options: Any) -> Any:
        path = _joined(path, options.pop("dir_fd", None))
        redirect = self._for_opening(
            writes=bool(flags & _WRITING_FLAGS),
            truncates=bool(flags & os.O_TRUNC),
            is_exclusive=bool(flags & os.O_CREAT and flags & os.O_EXCL),
            follow=not flags & getattr(os, "O_NOFOLLOW", 0),
        )
        return _call(original, path, redirect, flags, *more, **options)

    def read(self, original: Any, path: Any, *more: Any, **options: Any) -> Any:
        path = _joined(path, options.pop("dir_fd", None))
        redirect = functools.partial(self._overlay.for_reading, follow=_follows(original, options))
        return _call(original, path, redirect, *more, **options)

    def change(self, original: Any, path: Any, *more: Any, **options: Any) -> Any:
        # A descriptor that was opened only for reading is enough to change a file's permissions.
        if isinstance(path, int) and os.name != "nt" and self._is_original(_path_of(path)):
            path, original = _path_of(path), getattr(real, original.__name__.lstrip("f"))
        path = _joined(path, options.pop("dir_fd", None))
        redirect = functools.partial(self._overlay.for_writing, follow=_follows(original, options))
        return _call(original, path, redirect, *more, **options)

    def create(self, original: Any, path: Any, *more: Any, **options: Any) -> Any:
        path = _joined(path, options.pop("dir_fd", None))
        return _call(original, path, self._overlay.for_creating, *more, **options)

    def symlink(self, original: Any, src: Any, dst: Any, *more: Any, **options: Any) -> Any:
        return self.create(functools.partial(original, src), dst, *more, **options)

    def link(self, original: Any, src: Any, dst: Any, **options: Any) -> Any:
        src = redirected(_joined(src, options.get("src_dir_fd")), self._overlay.for_writing)
        return self.create(functools.partial(original, src), dst, dir_fd=options.get("dst_dir_fd"))

    def remove(self, original: Any, path: Any, *, dir_fd: Optional[int] = None) -> None:
        self._overlay.remove(os.fsdecode(_joined(path, dir_fd)), original is real.rmdir)

    def rename(self, original: Any, src: Any, dst: Any, **options: Any) -> None:
        src, dst = _joined(src, options.get("src_dir_fd")), _joined(dst, options.get("dst_dir_fd"))
        self._overlay.rename(os.fsdecode(src), os.fsdecode(dst))

    def getcwd(self, original: Any) -> Any:
        return redirected(original(), self._overlay.as_seen)

    def listdir(self, original: Any, path: Any = None) -> Any:
        if self._is_listed_as_it_is(path):
            return original(path)
        with self.scandir(real.scandir, path) as entries:
            return [entry.name for entry in entries]

    def scandir(self, original: Any, path: Any = None) -> Any:
        if self._is_listed_as_it_is(path):
            return original(path)
        folder = self._overlay.locate(_folder_named(path))
        holders = self._overlay.entries(folder)
        found = {
            entry.name: entry
            for holder in set(holders.values())
            for entry in original(holder)
            if holders.get(entry.name) == holder
        }
        given = "" if isinstance(path, int) else os.fspath(path or os.curdir)
        entries = [_DirEntry(found[name], given, folder.path) for name in holders if name in found]
        return _ScandirIterator(entries)

    def _for_opening(
        self, writes: bool, truncates: bool, is_exclusive: bool, follow: bool = True
    ) -> Redirect:
        if is_exclusive:
            return self._overlay.for_creating
        if writes:
            keep = not truncates
            return functools.partial(self._overlay.for_writing, follow=follow, keep_contents=keep)
        return functools.partial(self._overlay.for_reading, follow=follow)

    def _is_original(self, path: str) -> bool:
        return bool(mode_of(path)) and self._overlay.locate(path).copy != path

    def _is_listed_as_it_is(self, path: Any) -> bool:
        name = _folder_named(path)
        if not name:
            return True
        is_moved = self._overlay.for_reading(name) != name
        return not is_moved and not self._overlay.is_changed(self._overlay.locate(name))


def redirect_standard_library(overlay: Overlay, patches: Patches) -> None:
    functions = _FileFunctions(overlay)
    _redirect_imports(overlay, functions, patches)
    arounds: Dict[str, Callable[..., Any]] = {
        _READING: functions.read,
        f"{_CHANGING} fchmod fchown": functions.change,
        _CREATING: functions.create,
        "remove unlink rmdir": functions.remove,
        "rename replace": functions.rename,
        "getcwd getcwdb": functions.getcwd,
        "open": functions.open,
        "symlink": functions.symlink,
        "link": functions.link,
        "listdir": functions.listdir,
        "scandir": functions.scandir,
    }
    replacements: Dict[Any, Any] = {
        io.open: _Builtin(io.open, functions.open_file),
        io.FileIO: subclass(io.FileIO, functions.open_file),
    }
    for names, around in arounds.items():
        for original in filter(None, map(vars(os).get, names.split())):
            replacements[original] = _Builtin(original, around)
    # On Windows, these do not call `os.stat`.
    for name in ("exists", "lexists", "isdir", "isfile", "islink"):
        original = getattr(os.path, name)
        if isinstance(original, types.BuiltinFunctionType):
            replacements[original] = _Builtin(original, functions.read)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        supported.update([replacements[each] for each in supported if each in replacements])
    _replace_everywhere({id(original): new for original, new in replacements.items()})
    if sys.version_info < (3, 7):
        # This `pathlib` keeps the functions of `os` in closures, which cannot be changed.
        accessor = vars(importlib.import_module("pathlib"))["_NormalAccessor"]
        for name in vars(accessor).keys() & vars(os).keys():
            if isinstance(vars(os)[name], _Builtin):
                setattr(accessor, name, vars(os)[name])


def _redirect_imports(overlay: Overlay, functions: _FileFunctions, patches: Patches) -> None:
    """A script may import a module that it has written. Only libraries get a `__pycache__`."""
    prefixes = [
        *map(sysconfig.get_path, ("stdlib", "platlib")),
        os.environ.get("GRADWATCH_OVERLAY"),
    ]
    libraries = tuple(os.path.join(path, "") for path in prefixes if path)

    def stat(path: str) -> Any:
        if not path.startswith(libraries):
            # A finder lists a folder again when its time changes, and only the copy's time does.
            location = overlay.locate(path)
            path = location.copy if mode_of(location.copy) else overlay.actual(location)
        return real.stat(path)

    def listdir(path: str) -> Any:
        if path.startswith(libraries):
            return real.listdir(path)
        return functions.listdir(real.listdir, path)

    def for_reading(path: str) -> str:
        return path if path.startswith(libraries) else overlay.for_reading(path)

    def write_bytecode(original: Any, loader: Any, path: str, *more: Any, **options: Any) -> None:
        if path.startswith(libraries):
            original(loader, path, *more, **options)

    machinery = vars(sys.modules["_frozen_importlib_external"])
    system = {**vars(machinery["_os"]), "stat": stat, "listdir": listdir}
    system["getcwd"] = functools.partial(functions.getcwd, real.getcwd)
    machinery["_os"] = types.SimpleNamespace(**system)
    machinery["_io"] = types.SimpleNamespace(**vars(machinery["_io"]))
    loader = importlib.machinery.SourceFileLoader
    patches.wrap(loader, "get_data", redirecting(1, "path", for_reading))
    patches.wrap(loader, "set_data", write_bytecode)


def _replace_everywhere(replacements: Dict[int, Any]) -> None:
    """Modules that are already imported hold these functions as globals, members and defaults."""
    for holder in gc.get_objects():
        if type(holder) is types.FunctionType and holder.__defaults__:
            defaults = [replacements.get(id(value), value) for value in holder.__defaults__]
            holder.__defaults__ = tuple(defaults)
        elif issubclass(type(holder), (types.ModuleType, type)):
            for name, value in list(vars(holder).items()):
                held = value.__func__ if type(value) is staticmethod else value
                if id(held) in replacements:
                    setattr(holder, name, replacements[id(held)])


def _call(original: Any, path: Any, redirect: Redirect, *more: Any, **options: Any) -> Any:
    """An error names the path that the script gave."""
    try:
        return original(redirected(path, redirect), *more, **options)
    except OSError as error:
        if error.filename is not None and is_path(path):
            error.filename = os.fspath(path)
        raise


def _follows(function: Any, options: Dict[str, Any]) -> bool:
    is_of_links = function.__name__.endswith(_NOT_FOLLOWING_LINKS)
    return bool(options.get("follow_symlinks", not is_of_links))


def _joined(path: Any, dir_fd: Optional[int]) -> Any:
    if dir_fd is None:
        return path
    return redirected(path, functools.partial(os.path.join, _path_of(dir_fd)))


def _folder_named(path: Any) -> str:
    if isinstance(path, int):
        return _path_of(path)
    return os.curdir if path is None else os.fsdecode(path)


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, _MACOS_F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return str(real.readlink(f"/proc/self/fd/{descriptor}"))
