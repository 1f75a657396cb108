"""The folder that holds environments and caches, and the marks that show what is ours."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from gradwatch.host.errors import HarnessError

Say = Callable[[str], None]
_MARK = ".made-by-gradwatch"


def home() -> Path:
    if configured := os.environ.get("GRADWATCH_HOME"):
        return Path(os.path.expanduser(configured)).resolve()
    import platformdirs

    with contextlib.suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path("gradwatch", appauthor=False)).is_absolute():
            return folder
    raise HarnessError(
        "This user has no home folder. Set GRADWATCH_HOME to a folder for gradwatch."
    )


def claim(folder: Path) -> Path:
    """Create a folder that `env prune` may delete. Somebody else's folder is never adopted."""
    if is_ours(folder):
        return folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HarnessError(
            f"Cannot make {folder}: {error.strerror}. Set GRADWATCH_HOME to a folder you can write."
        ) from None
    if any(folder.iterdir()) and not is_ours(folder):
        raise HarnessError(
            f"{folder} holds files that gradwatch did not make. "
            "Set GRADWATCH_HOME to another folder."
        )
    (folder / _MARK).touch()
    return folder


def is_ours(folder: Path) -> bool:
    return (folder / _MARK).is_file() and not folder.is_symlink()


def cache_folder(name: str) -> Path:
    return claim(home() / "caches" / name)


def owned_folders(group: str) -> list[Path]:
    return sorted(folder for folder in (home() / group).glob("*") if is_ours(folder))


def discard(folder: Path) -> None:
    """Delete a folder of ours. An interrupted deletion leaves it unfinished, and still ours."""
    if not is_ours(folder):
        return
    for path in sorted(folder.iterdir(), key=Path.is_dir):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != _MARK:
            path.unlink()
    shutil.rmtree(folder)


def size_of(folder: Path) -> int:
    """Return the bytes that deleting `folder` frees, so without those that another build shares."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(os.path.join(parent, name))
                total += status.st_size if status.st_nlink == 1 else 0
    return total


@contextlib.contextmanager
def changing(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Let one process at a time build or rewrite `folder`."""
    import filelock

    lock = filelock.FileLock(_lock_file(folder, "change"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def using(folder: Path) -> Iterator[None]:
    """Keep `folder` from being pruned. Any number of processes may use it at once."""
    with _lock_file(folder, "use").open("a") as stream:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(stream, fcntl.LOCK_SH)
        yield


def discard_if_unused(folder: Path) -> bool:
    with _lock_file(folder, "use").open("a") as stream:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        discard(folder)
    return True


def _lock_file(folder: Path, purpose: str) -> Path:
    return claim(home() / "guards") / f"{folder.parent.name}-{folder.name}.{purpose}"
