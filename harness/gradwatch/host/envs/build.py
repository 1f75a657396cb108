"""Build an environment from its lock. It counts as built only once its libraries import."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from gradwatch.host.envs.environment import Environment, Local, Locked
from gradwatch.host.envs.home import Say, changing, claim, discard, owned_folders, size_of, using
from gradwatch.host.envs.interpreters import interpreter, interpreter_folder
from gradwatch.host.envs.locks import build_tools, pins
from gradwatch.host.envs.prune import note_use
from gradwatch.host.envs.tools import run_tool, run_uv
from gradwatch.host.files import write_atomically
from gradwatch.host.packages import MODULES, by_library


@contextlib.contextmanager
def built(environment: Environment, say: Say) -> Iterator[None]:
    """Build the environment if need be, and keep it from being pruned meanwhile."""
    if isinstance(environment, Local):
        yield
        return
    folder = environment.folder
    with using(folder), using(interpreter_folder(environment.entry.python)):
        if not environment.is_built:
            with changing(folder, lambda: say(f"waiting for another build of {environment.name}")):
                if not environment.is_built:
                    _build(environment, say)
        if environment.matrix:
            note_use(folder, Path(environment.matrix))
        yield


def _build(environment: Locked, say: Say) -> None:
    discard(environment.folder)
    # Builds of one release take turns, so that the second can share the files of the first.
    with changing(environment.folder.with_name(environment.entry.release)):
        try:
            with interpreter(environment.entry.python, say) as base:
                claim(environment.folder)
                _install(environment, base, say)
            _check_imports(environment, say)
        except BaseException:
            discard(environment.folder)
            raise
        write_atomically(environment.ready_mark, str(size_of(environment.folder)))
    say(f"built {environment.name}")


def _install(environment: Locked, base: Path, say: Say) -> None:
    say(f"installing {len(pins(environment.lock))} packages for {environment.name}")
    folder, task = environment.folder, f"install {environment.name}"
    # uv hard-links from its cache, so a shared cache would keep the space of deleted builds.
    cache = folder / "downloads"
    (folder / "lock.txt").write_text(environment.lock)
    run_uv(["venv", "--no-project", "--python", base, "venv"], task, folder, cache)
    (folder / "tools.txt").write_text(build_tools(environment.entry))
    _link_files_of_sibling(environment)
    options = ["--require-hashes", "lock.txt", "--build-constraint", "tools.txt"]
    run_uv(["pip", "sync", "--python", environment.python, *options], task, folder, cache)
    shutil.rmtree(cache)
    for headers in folder.glob("venv/lib/*/site-packages/tensorflow*/include"):
        shutil.rmtree(headers)


def _link_files_of_sibling(environment: Locked) -> None:
    """Hard-link the packages of another build of the same release, such as one with another Keras.

    The installer then replaces the packages that differ, and either build can be pruned alone.
    """
    (packages,) = environment.folder.glob("venv/lib/*/site-packages")
    for sibling in owned_folders("envs"):
        name = sibling.name.rpartition("-")[0]
        if name == environment.entry.name or name.partition("+")[0] != environment.entry.release:
            continue
        with using(sibling):
            is_same_python = (sibling / "venv/bin/python").resolve() == environment.python.resolve()
            if not ((sibling / "ready").exists() and is_same_python):
                continue
            source = sibling / packages.relative_to(environment.folder)
            shutil.copytree(source, packages, copy_function=_link, dirs_exist_ok=True)
            return


def _link(source: str, target: str) -> None:
    # The new virtual environment has start-up files of its own.
    if not os.path.exists(target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def _check_imports(environment: Locked, say: Say) -> None:
    """Import the libraries, which also compiles the bytecode of the modules that runs will load."""
    say(f"checking {environment.name}")
    held = by_library(pins(environment.lock))
    modules = ", ".join(module for library, module in MODULES.items() if library in held)
    run_tool(
        [environment.python, "-I", "-c", f"import {modules}"],
        f"import {modules} in {environment.name}",
        environment.folder,
        {"KERAS_HOME": str(environment.folder / "keras"), "KERAS_BACKEND": "tensorflow"},
    )
