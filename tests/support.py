"""Run gradwatch as its users do: as a command, in a folder of their own."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.platforms import REFERENCE, listed_platform
from gradwatch.host.project import SHIPPED_MATRIX

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "tests" / "samples"
IS_REFERENCE = listed_platform() == REFERENCE
RELEASES = [e.name for e in load_matrix(SHIPPED_MATRIX).entries if e.exists_on(listed_platform())]
OLDEST, *_, LATEST = RELEASES
# For tests that any release would serve: one that imports quickly, and one that builds quickly.
FAST, SMALL = ("2.2", "1.13") if IS_REFERENCE else ("2.15", "2.15")
GRADWATCH = [sys.executable, "-m", "gradwatch"]
_OWNER = "STARTED_BY_TEST"

SQUARE = """
import tensorflow as tf

def repro():
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    return {"x": tape.gradient(y, x)}

def expected():
    return {"x": 6.0}
"""
HOSTILE_TEXT = (
    "<script>alert(1)</script> <img src=x> a|b `c ``d [e](javascript:f) [bold]*g* &amp; "
    "\x1b]0;title\x07\x08\u202e ]]>"
)
UNWATCHED = SQUARE.replace("tf.Variable", "tf.constant")
# Waits while the gate exists, after saying that it has started.
GATED = """
import os
import time

def repro():
    with open({gate!r} + ".pids", "a") as pids:
        print(os.getppid(), file=pids)
    while os.path.exists({gate!r}):
        time.sleep(0.02)
    return True
"""
CONCAT = """\
import tensorflow as tf

w1, w2 = tf.Variable([1.0]), tf.Variable([2.0])
joined = tf.concat([w1, w2], 0)
optimizer = tf.keras.optimizers.SGD()
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(joined**2)
optimizer.apply_gradients(zip(tape.gradient(loss, [w1, w2]), [w1, w2]))
"""
ENDLESS = """\
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
model.compile("sgd", "mse")
model.fit(np.ones((4, 2), "float32"), np.ones((4, 1), "float32"), epochs=10**9, verbose=0)
"""


def notebook(*sources):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": source} for source in sources]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def gradwatch(*arguments, cwd=ROOT, status=0, stdin=None, env=None):
    done = subprocess.run(
        [*GRADWATCH, *map(str, arguments)],
        cwd=cwd,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=with_variables(env),
        timeout=900,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback (most recent" not in done.stderr or status == 3, done.stderr
    # A crash exits with 3 too, and must not pass for the fault that a test expects.
    assert "a bug in gradwatch" not in done.stderr, done.stderr
    return done


def gradwatch_json(*arguments, **options):
    return json.loads(gradwatch(*arguments, "--json", **options).stdout)


def python_of(release, run=gradwatch):
    return run("env", "build", release).stdout.partition("ready: ")[2].strip()


def with_variables(variables):
    return {**os.environ, **{key: str(value) for key, value in (variables or {}).items()}}


def case_text(code, metadata="", dependencies='"tensorflow"'):
    block = [f"dependencies = [{dependencies}]", "[tool.gradwatch]", *metadata.splitlines()]
    lines = ["/// script", *block, "///"]
    return "".join(f"# {line}\n" for line in lines) + textwrap.dedent(code)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def gated_case(team, name="b_gated"):
    gate = team.write("gate", "")
    team.case(name, GATED.format(gate=str(gate)))
    pids = team.write("gate.pids", "")
    return gate, lambda: [int(pid) for pid in pids.read_text().split()]


def processes_of(team):
    """Whatever its commands started, however far it has been detached from them."""
    living = psutil.process_iter(["environ", "cmdline"], ad_value={})
    return [p.info["cmdline"] for p in living if p.info["environ"].get(_OWNER) == str(team.root)]


def closed_index():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}/simple"
    return {"UV_DEFAULT_INDEX": address, "UV_HTTP_RETRIES": 0}


class Team:
    def __init__(self, root, settings=""):
        self.root, self.env = root, {_OWNER: str(root)}
        self.results = root / "reports" / "results"
        self.configure(settings)

    def configure(self, settings):
        self.write("pyproject.toml", f"[tool.gradwatch]\n{settings}")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def case(self, case_id, code=SQUARE, metadata="", **options):
        return self.write(f"cases/{case_id}.py", case_text(code, metadata, **options))

    def __call__(self, *arguments, env=None, **options):
        return gradwatch(*arguments, cwd=self.root, env=self.env | (env or {}), **options)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def run(self, *arguments, tf=FAST, **options):
        """The cases' results on one release."""
        (document,) = self.json("run", "--tf", tf, *arguments, **options)
        return document["cases"]

    def start(self, *arguments):
        return subprocess.Popen(
            [*GRADWATCH, *map(str, arguments)],
            cwd=self.root,
            env=with_variables(self.env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            encoding="utf-8",
        )
