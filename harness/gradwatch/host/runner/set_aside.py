"""The folders that receive a script's writes: one for each command, and in it one for each run."""

import contextlib
import functools
import itertools
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from gradwatch.host.envs.home import Say, cache_folder
from gradwatch.host.errors import HarnessError

KEPT_COMMANDS = 3
# Where libraries keep what they download: the variable that moves it, its default, and its parts.
_DOWNLOAD_CACHES = (
    ("KERAS_HOME", "~/.keras", ("datasets", "models", "keras.json")),
    ("TFDS_DATA_DIR", "~/tensorflow_datasets", ("",)),
    ("TFHUB_CACHE_DIR", "~/.cache/tfhub_modules", ("",)),
    ("HF_HOME", "~/.cache/huggingface", ("",)),
    ("KAGGLEHUB_CACHE", "~/.cache/kagglehub", ("",)),
    ("SCIKIT_LEARN_DATA", "~/scikit_learn_data", ("",)),
    ("MPLCONFIGDIR", "~/.cache/matplotlib", ("",)),
)


class _CommandFolder:
    def __init__(self) -> None:
        try:
            parent = cache_folder("writes")
        except HarnessError:
            # With --python, a script can run for a user who has no home folder.
            parent = Path(tempfile.mkdtemp(prefix="gradwatch-writes-"))
        self.path = parent / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}"
        self.runs = itertools.count(1)
        self.is_announced = False


_command_folder = functools.cache(_CommandFolder)


@contextlib.contextmanager
def folder_for_writes(environment: str, say: Say) -> Iterator[Path]:
    """An empty folder for one run, which stays only if the script changed something."""
    command = _command_folder()
    folder = command.path / f"{next(command.runs)}-{quote(environment, safe='+')[-80:]}"
    # Copies of private files must stay private.
    command.path.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir()
    _delete_old_folders(command.path)
    try:
        yield folder
    finally:
        # Folders are kept by when their commands ended, not by when they began.
        with contextlib.suppress(OSError):
            os.utime(command.path)
        if not _has_changes(folder):
            _delete(folder)
            with contextlib.suppress(OSError):
                command.path.rmdir()
        elif not command.is_announced:
            command.is_announced = True
            say(f"The script's writes were set aside in {command.path}")


def keep_downloads(folder: Path, working_folder: Path) -> None:
    """Move what is new in the libraries' download caches to its real place, for later runs."""
    for variable, default, parts in _DOWNLOAD_CACHES:
        root = os.path.expanduser(os.environ.get(variable) or default)
        for part in parts:
            cache = Path(os.path.realpath(working_folder / root / part))
            if not working_folder.is_relative_to(cache):
                copy = folder.joinpath("files", quote(cache.drive, safe=""), *cache.parts[1:])
                with contextlib.suppress(OSError):
                    _move_new(copy, cache)


def _move_new(copy: Path, target: Path) -> None:
    if os.path.lexists(copy) and not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        # A move to another disk can be interrupted, and must not leave half a download.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".gradwatch-") as partial:
            os.rename(shutil.move(copy, partial), target)
    elif copy.is_dir() and not copy.is_symlink():
        for child in list(copy.iterdir()):
            _move_new(child, target / child.name)


def _has_changes(folder: Path) -> bool:
    """A database is copied when it is opened, and its copy is no change until it is written."""
    for parent, _, names in os.walk(folder):
        for copy in (Path(parent, name) for name in names):
            original = Path(os.sep, *copy.relative_to(folder).parts[1:])
            if _size_and_time(copy) != _size_and_time(original):
                return True
    return False


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _delete_old_folders(current: Path) -> None:
    """Keep the newest folders, and those of commands that are still running."""
    import psutil

    others = [folder for folder in current.parent.glob("*Z-*") if folder != current]
    others.sort(key=lambda folder: (_size_and_time(folder) or (0, 0))[1], reverse=True)
    for folder in others[KEPT_COMMANDS:]:
        pid = folder.name.rpartition("-")[2]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            _delete(folder)


def _delete(folder: Path) -> None:
    """The script may have made a folder read-only."""
    for parent, _, _ in os.walk(folder):
        with contextlib.suppress(OSError):
            os.chmod(parent, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
