"""Changes files in every way that the standard library and NumPy offer, and prints what it sees.

The tests run it with and without the overlay, in equal folders, and compare the two transcripts.
"""

import dbm
import glob
import gzip
import importlib
import io
import logging.handlers
import multiprocessing
import os
import pathlib
import shelve
import shutil
import sqlite3
import sys
import tarfile
import tempfile
import zipfile


def make_originals():
    for folder in ("logs/old", "data/cats", "empty", "tree/a/b", "moved/deep"):
        os.makedirs(folder)
    names = "w a rw x fd bytes raw gone renamed over cut mode time linked real.txt rotating.log"
    names += " logs/old/1 logs/2 data/cats/1 tree/a/b/c tree/d moved/deep/e path shared spawned"
    for name in names.split():
        pathlib.Path(name).write_text("original " + name)
    pathlib.Path("helper.py").write_text("VALUE = 1\n")
    os.symlink("real.txt", "to_file")
    os.symlink("logs", "to_folder")
    os.symlink("nothing_yet", "dangling")
    os.link("linked", "hard")
    os.mkfifo("pipe")
    for name, journal in (("plain.db", "delete"), ("wal.db", "wal")):
        database = sqlite3.connect(name)
        database.execute("pragma journal_mode=" + journal)
        database.executescript("create table t(x); insert into t values (1);")
        if journal == "wal":
            # As a running job has it: the rows are still in the write-ahead log.
            for suffix in ("", "-wal"):
                shutil.copy(name + suffix, "live.db" + suffix)
        database.close()
    with shelve.open("shelf") as shelf:
        shelf["old"] = 1


def attempt(function, *arguments, **options):
    try:
        result = function(*arguments, **options)
    except OSError as error:
        result = type(error).__name__
    print(getattr(function, "__name__", ""), arguments[:1], result)


def write(path, mode="w", **options):
    with open(path, mode, **options) as file:
        file.write("new")


def read(path):
    with open(path) as file:
        return file.read()


def opening():
    for path, mode in (("w", "w"), ("a", "a"), ("rw", "r+"), ("x", "x"), ("fresh", "x")):
        attempt(write, path, mode)
    for path in (b"bytes", "to_file", "to_folder/2", "dangling", "no/folder", "logs", "w/under"):
        attempt(write, path)
    attempt(write, "missing", "r+")
    attempt(write, os.devnull)
    attempt(write, "to_folder/old/../../up")
    with io.FileIO("raw", "a") as raw, open("raw", "rb") as buffered:
        raw.write(b"new")
        print(isinstance(buffered.raw, io.FileIO), isinstance(raw, io.RawIOBase))
    folder = os.open("logs", os.O_RDONLY)
    write("old/1", "a", opener=lambda path, flags: os.open(path, flags, dir_fd=folder))
    os.mkdir("by_fd", dir_fd=folder)
    print(sorted(os.listdir(folder)))
    descriptor = os.open("fd", os.O_RDONLY)
    os.fchmod(descriptor, 0o600)
    pipe = os.open("pipe", os.O_RDWR)
    write("pipe")
    print(os.read(pipe, 3))
    try:
        write("no/folder")
    except OSError as error:
        print(error)


def moving():
    attempt(os.remove, "gone")
    for function in (os.remove, os.stat, read, os.listdir, os.path.exists):
        attempt(function, "gone")
    for path in ("logs", "empty", "w"):
        attempt(os.rmdir, path)
    for path in ("data", "made", "no/such"):
        attempt(os.mkdir, path)
    for pair in (("renamed", "made/r"), ("fresh", "over"), ("moved", "made/m"), ("made", "data")):
        attempt(os.replace, *pair)
    shutil.rmtree("tree")
    os.makedirs("tree/a")
    shutil.copytree("data", "made/data", symlinks=True)
    shutil.copy2("made/r", "data/cats")
    os.truncate("cut", 3)
    os.chmod("mode", 0o700)
    os.utime("time", (5, 5))
    print(os.path.getmtime("time"))
    os.link("linked", "made/hard")
    os.symlink("../data/cats/1", "made/link")
    write("made/link", "a")
    os.remove("to_folder")
    os.mkdir("to_folder")
    os.chdir("made")
    write("../x", "a")
    print(os.path.basename(os.getcwd()), read("../data/cats/1"), sorted(os.listdir()))
    print(os.path.relpath(os.path.realpath("link")), read("../linked"))
    os.chdir("..")
    print(sorted(glob.glob("**/[1r]", recursive=True)), sorted(os.listdir(b"made")))
    print(sorted((e.path, e.is_dir(), e.is_file()) for e in os.scandir("made")))


def with_pathlib():
    pathlib.Path("path").write_text("new")
    pathlib.Path("p/q").mkdir(parents=True)
    pathlib.Path("p/q/t").touch()
    pathlib.Path("path").rename("p/path")
    pathlib.Path("hard").unlink()
    print(sorted(map(str, pathlib.Path("p").rglob("*"))), pathlib.Path("path").exists())
    print(pathlib.Path("p/path").resolve().read_text())


def with_libraries():
    with tempfile.NamedTemporaryFile("w", dir="."), tempfile.TemporaryFile(dir="data"):
        pass
    with tempfile.TemporaryDirectory(dir=".") as near, tempfile.TemporaryDirectory() as far:
        for folder in (near, far):
            write(os.path.join(folder, "t"))
            shutil.move(os.path.join(folder, "t"), "over")
    with gzip.open("made/z.gz", "wt") as file:
        file.write("zipped")
    with tarfile.open("made.tar", "w") as archive:
        archive.add("p")
    with zipfile.ZipFile("made.zip", "w") as archive:
        archive.write("a")
    for name in ("made.tar", "made.zip", "made/z.gz"):
        if name != "made/z.gz":
            shutil.unpack_archive(name, "unpacked")
        os.remove(name)
    handler = logging.handlers.RotatingFileHandler("rotating.log", maxBytes=5, backupCount=1)
    handler.emit(logging.makeLogRecord({"msg": "logged"}))
    handler.close()
    with shelve.open("shelf") as shelf:
        shelf["new"] = 2
    with shelve.open("shelf", "r") as shelf:
        print(dbm.whichdb("shelf"), sorted(shelf.items()))
    for name in ("plain.db", "file:wal.db?mode=rw", "live.db", "made/new.db", "live.db"):
        database = sqlite3.connect(name, uri=True)
        database.executescript("create table if not exists t(x); insert into t values (2);")
        print(name, database.execute("select x from t").fetchall())
        database.close()
    sqlite3.Connection("plain.db").executescript("drop table t; vacuum").connection.close()


def importing():
    sys.path.insert(0, os.getcwd())
    helper = importlib.import_module("helper")
    pathlib.Path("made/generated.py").write_text("VALUE = 2\n")
    print(helper.VALUE, importlib.import_module("made.generated").VALUE)


def in_workers():
    for method, name in (("fork", "shared"), ("spawn", "spawned")):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.starmap(write, [(name, "a")] * 4)
            pool.map(os.remove, ["unpacked/a"] if method == "fork" else ["cut"])


def show_everything():
    for folder, folders, names in os.walk("."):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        print(folder, folders)
        for path in sorted(os.path.join(folder, name) for name in names):
            is_text = os.path.isfile(path) and "db" not in path and "shelf" not in path
            print(path, oct(os.lstat(path).st_mode), read(path)[:60] if is_text else "")


if __name__ == "__main__":
    for step in (opening, moving, with_pathlib, with_libraries, importing, in_workers):
        step()
    show_everything()
