"""Route through the overlay the libraries whose C code opens a file by its name."""

import functools
import importlib
import os
import sys
from typing import Any, Callable, List, Optional, Sequence, Tuple
from urllib.parse import quote, unquote, urlsplit

from gradwatch.inside.intercept.import_hook import after_importing
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.writes.arguments import (
    Redirect,
    argument,
    redirected,
    redirecting,
    subclass,
)
from gradwatch.inside.intercept.writes.overlay import Overlay, mode_of

Around = Callable[..., Any]
_SQLITE_SIDE_FILES = ("-wal", "-journal")
_NDBM_SUFFIXES = (".db", ".dir", ".pag")


def redirect_libraries(overlay: Overlay, patches: Patches) -> None:
    read, replace, output = overlay.for_reading, overlay.for_replacing, overlay.for_output

    def by_mode(position: int, name: str, mode_name: str, write: Redirect) -> Around:
        """The argument after the path is a mode, in which "r" is the default and only reads."""

        def around(original: Any, *arguments: Any, **options: Any) -> Any:
            mode = argument(arguments, options, position + 1, mode_name) or "r"
            redirect = read if mode in ("r", "rb") else write
            return redirecting(position, name, redirect)(original, *arguments, **options)

        return around

    ndbm = redirecting(0, "filename", functools.partial(for_database, overlay, _NDBM_SUFFIXES))
    table: List[Tuple[str, str, Around]] = [
        ("h5py", "h5f.open", functools.partial(_open_hdf5, overlay, False)),
        ("h5py", "h5f.create", functools.partial(_open_hdf5, overlay, True)),
        ("h5py", "h5f.is_hdf5", redirecting(0, "name", read)),
        ("tables", "File.__init__", by_mode(1, "filename", "mode", overlay.for_writing)),
        ("dbm.gnu", "open", by_mode(0, "filename", "flags", overlay.for_writing)),
        ("dbm.ndbm", "open", ndbm),
        # Before pandas 1.2, the parser of `read_csv` opens the file.
        ("pandas", "io.parsers.TextFileReader.__init__", redirecting(1, "f", read)),
        ("pyarrow", "OSFile", by_mode(0, "path", "mode", overlay.for_writing)),
        ("pyarrow", "memory_map", by_mode(0, "path", "mode", overlay.for_writing)),
        ("pyarrow", "output_stream", redirecting(0, "source", replace)),
        ("pyarrow.csv", "write_csv", redirecting(1, "output_file", replace)),
        ("pyarrow.csv", "read_csv", redirecting(0, "input_file", read)),
        ("pyarrow.feather", "write_feather", redirecting(1, "dest", replace)),
        ("pyarrow.feather", "read_table", redirecting(0, "source", read)),
        ("pyarrow.feather", "read_feather", redirecting(0, "source", read)),
        ("pyarrow.orc", "ORCWriter.__init__", redirecting(1, "where", replace)),
        ("pyarrow.orc", "ORCFile.__init__", redirecting(1, "source", read)),
        ("pyarrow.parquet", "ParquetWriter.__init__", redirecting(1, "where", replace)),
        ("pyarrow.parquet", "write_to_dataset", redirecting(1, "root_path", output)),
        ("pyarrow.parquet", "read_table", redirecting(0, "source", read)),
        ("cv2", "imwrite", redirecting(0, "filename", replace)),
        ("cv2", "imread", redirecting(0, "filename", read)),
        ("subprocess", "Popen.__init__", redirecting(10, "cwd", read)),
        ("_winapi", "CopyFile2", functools.partial(_copy_on_windows, overlay)),
    ]
    for module, attribute, around in table:
        wrap_when_imported(patches, module, attribute, around)
    when_imported("sqlite3", functools.partial(_redirect_sqlite, overlay, patches))


def when_imported(module: str, action: Callable[[], None]) -> None:
    if module in sys.modules:
        action()
    else:
        after_importing([module], action)


def wrap_when_imported(patches: Patches, module: str, attribute: str, around: Around) -> None:
    """`attribute` may have dots. A version of the library that lacks it is left as it is."""

    def wrap() -> None:
        owner: Any = sys.modules.get(module)
        *path, name = attribute.split(".")
        for step in path:
            owner = getattr(owner, step, None)
        if owner is not None and hasattr(owner, name):
            patches.wrap(owner, name, around)

    when_imported(module, wrap)


def for_database(overlay: Overlay, suffixes: Sequence[str], path: str) -> str:
    """Copies a database together with the files that its library keeps beside it."""
    database = overlay.locate(path)
    if not mode_of(database.copy):
        for suffix in suffixes:
            overlay.for_writing(database.path + suffix)
            # When the library deletes its copy of a journal, the original must not show again.
            overlay.hide(overlay.locate(database.path + suffix))
    return overlay.for_writing(path)


def for_sqlite(overlay: Overlay, name: str) -> str:
    """Even a connection that only reads gets a copy, since it may recover or merge a journal."""
    if name.startswith("file:"):
        uri = urlsplit(name)
        if "mode=memory" in uri.query or not uri.path:
            return name
        path = unquote(uri.path[1:] if os.name == "nt" and uri.path[2:3] == ":" else uri.path)
        return f"file:{quote(for_sqlite(overlay, path), safe='/:')}?{uri.query}"
    return name if name == ":memory:" else for_database(overlay, _SQLITE_SIDE_FILES, name)


def _open_hdf5(
    overlay: Overlay, is_creating: bool, original: Any, name: Any, *more: Any, **options: Any
) -> Any:
    h5py = sys.modules["h5py"]
    flags, access = argument(more, options, 0, "flags"), options.get("fapl")
    # With this driver, h5py uses a Python file object, and `name` only describes it.
    if access and access.get_driver() == getattr(h5py.h5fd, "fileobj_driver", None):
        return original(name, *more, **options)
    redirect: Redirect = overlay.for_writing
    if is_creating and flags != h5py.h5f.ACC_EXCL:
        redirect = overlay.for_replacing
    elif not is_creating and flags is not None and not flags & h5py.h5f.ACC_RDWR:
        redirect = overlay.for_reading
    return original(redirected(name, redirect), *more, **options)


def _copy_on_windows(overlay: Overlay, original: Any, source: str, target: str, *more: Any) -> Any:
    return original(overlay.for_reading(source), overlay.for_replacing(target), *more)


def _redirect_sqlite(overlay: Overlay, patches: Patches) -> None:
    sqlite3: Any = importlib.import_module("sqlite3")

    def for_connecting(name: str) -> str:
        try:
            return for_sqlite(overlay, name)
        except OSError as error:
            raise sqlite3.OperationalError("unable to open database file") from error

    def authorize(action: int, name: Optional[str], *_: Any) -> Any:
        """A path inside an ATTACH or VACUUM INTO statement cannot be redirected."""
        if action != sqlite3.SQLITE_ATTACH or name in ("", ":memory:"):
            return sqlite3.SQLITE_OK
        is_exempt = name and not name.startswith("file:") and overlay.locate(name).copy == name
        return sqlite3.SQLITE_OK if is_exempt else sqlite3.SQLITE_DENY

    around = redirecting(0, "database", for_connecting)

    def connect(*arguments: Any, **options: Any) -> Any:
        connection = around(*arguments, **options)
        connection.set_authorizer(authorize)
        return connection

    connection_class = subclass(sqlite3.Connection, around)
    for module in (sqlite3, sqlite3.dbapi2):
        patches.wrap(module, "connect", connect)
        module.Connection = connection_class
