"""A script that gradwatch cuts short, or runs more than once, changes none of the user's files."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import FAST, LATEST, OLDEST, SAMPLES, processes_of, python_of, wait_until

RESUMING = """
import tensorflow as tf

w, optimizer = tf.Variable([1.0, 2.0]), tf.keras.optimizers.SGD(0.1)
checkpoint = tf.train.Checkpoint(w=w)
manager = tf.train.CheckpointManager(checkpoint, "checkpoints", max_to_keep=1)
checkpoint.restore(manager.latest_checkpoint)
with open("losses.txt", "w") as log:
    for step in range(8):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w * w)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])
        print(float(loss), file=log)
        manager.save()
"""


def state_of(folder):
    """Every path, with its permissions and, for a regular file, its time and its bytes."""
    return {
        path: (
            path.lstat().st_mode,
            path.is_file() and (path.stat().st_mtime_ns, path.read_bytes()),
        )
        for path in folder.rglob("*")
    }


def place_of_writes(done):
    (place,) = re.findall(r"writes were set aside in (.+)", done.stderr)
    return Path(place)


def python(release, *arguments, cwd):
    command = [python_of(release), "-B", *arguments]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("tf", [OLDEST, FAST, LATEST])
def test_a_script_sees_what_it_would_under_python_and_changes_nothing(team, tmp_path, tf):
    for folder in (team.root, tmp_path / "plain"):
        folder.mkdir(exist_ok=True)
        shutil.copy(SAMPLES / "changes_files.py", folder)
        python(tf, "-c", "import changes_files; changes_files.make_originals()", cwd=folder)
    shutil.copy(team.root / "pyproject.toml", tmp_path / "plain")
    expected = python(tf, "changes_files.py", cwd=tmp_path / "plain")
    before = state_of(team.root)
    (run,) = team.json("try", "changes_files.py", "--tf", tf, "--steps", 1)["runs"]
    assert state_of(team.root) == before
    assert run["output"] == expected


@pytest.mark.parametrize("tf", [OLDEST, FAST, LATEST])
def test_what_tensorflow_saves_is_read_back_and_replaces_nothing(team, tf):
    shutil.copy(SAMPLES / "saves_with_tensorflow.py", team.root)
    python(tf, "saves_with_tensorflow.py", "1", cwd=team.root)
    before = state_of(team.root)
    done = team("try", "saves_with_tensorflow.py", "--tf", tf, "--steps", 99, "-v", "--", 2)
    assert "all read back" in done.stdout
    assert state_of(team.root) == before


def test_what_pandas_saves_is_read_back_and_replaces_nothing(team):
    code = """\
    # /// script
    # dependencies = ["pandas", "pyarrow", "tables"]
    # ///
    import sys
    import pandas as pd

    for kind in ("csv", "json", "pickle", "parquet", "feather", "orc", "hdf"):
        options = {"key": "rows"} if kind == "hdf" else {}
        getattr(pd.DataFrame({"a": sys.argv[1:]}), f"to_{kind}")(kind, **options)
        assert list(getattr(pd, f"read_{kind}")(kind)["a"]) == sys.argv[1:], kind
    """
    team.write("job.py", code)
    team("try", "job.py", "--tf", LATEST, "--", "old")
    before = state_of(team.root)
    team("try", "job.py", "--tf", LATEST, "--steps", 1, "--", "new")
    assert state_of(team.root) == before and (team.root / "parquet").exists()


def test_why_and_compare_start_from_the_same_files_and_say_once_where_writes_went(team):
    team.write("train.py", RESUMING)
    assert "set aside" not in team("try", "train.py", "--tf", FAST).stderr
    assert len((team.root / "losses.txt").read_text().split()) == 8
    before = state_of(team.root)
    (log,) = place_of_writes(team("why", "train.py", "--tf", FAST)).rglob("losses.txt")
    assert 0 < len(log.read_text().split()) < 8
    compared = team("compare", "train.py", "--tf", f"{FAST},{FAST}")
    assert len(list(place_of_writes(compared).rglob("losses.txt"))) == 2
    assert state_of(team.root) == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_files_and_another_writer_alone(team, tmp_path, ending):
    code = """
    import os, sys, time
    open("log", "w").write("emptied")
    os.remove("best")
    os.system("touch " + sys.argv[1])
    time.sleep(600)
    """
    team.write("job.py", code)
    log, best = team.write("log", "step 1"), team.write("best", "weights")
    running = team.start("try", "job.py", "--tf", FAST, "--steps", 1, "--", tmp_path / "started")
    wait_until((tmp_path / "started").exists)
    assert log.read_text() == "step 1"
    log.write_text("step 2")
    running.send_signal(ending)
    running.communicate()
    wait_until(lambda: not processes_of(team))
    assert (log.read_text(), best.read_text()) == ("step 2", "weights")


def test_only_a_new_download_stays_in_a_cache(team, tmp_path):
    code = """
    import os, sys
    cache = os.path.join(os.environ["KERAS_HOME"], "datasets")
    for name in sys.argv[1:]:
        with open(os.path.join(cache, name), "w") as file:
            file.write("downloaded")
    assert "half" not in sys.argv
    """
    team.write("job.py", code)
    cache = tmp_path / "keras" / "datasets"
    cache.mkdir(parents=True)
    (cache / "old").write_text("kept")
    team.env["KERAS_HOME"] = cache.parent
    command = ("try", "job.py", "--tf", FAST, "--steps", 1, "--")
    assert "set aside" not in team(*command, "new").stderr
    assert "set aside" in team(*command, "old").stderr
    team(*command, "half", status=1)
    assert {p.name: p.read_text() for p in cache.iterdir()} == {"old": "kept", "new": "downloaded"}


def test_only_the_newest_folders_of_writes_are_kept(team, tmp_path):
    team.write("job.py", "open('out', 'w').close()")
    interpreter, writes = python_of(FAST), tmp_path / "home" / "caches" / "writes"
    team.env["GRADWATCH_HOME"] = tmp_path / "home"
    command = ("try", "job.py", "--python", interpreter, "--steps", 1)
    places = [place_of_writes(team(*command))]
    running = writes / f"20000101T000000Z-{os.getpid()}"
    running.mkdir()
    os.utime(running, (0, 0))
    places += [place_of_writes(team(*command)) for _ in range(4)]
    assert running.exists() and sum(place.exists() for place in places) == 4 and places[-1].exists()


def test_sqlite_refuses_to_attach_what_cannot_be_set_aside(team):
    team.write("job.py", "import sqlite3\nsqlite3.connect('').execute(\"attach 'new.db' as n\")")
    done = team("try", "job.py", "--tf", FAST, "--steps", 1, "--json", status=1)
    assert "not authorized" in json.loads(done.stdout)["runs"][0]["error"]["message"]
    assert not (team.root / "new.db").exists()
