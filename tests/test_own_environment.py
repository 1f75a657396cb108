"""Measuring an environment as its user runs it, and the Keras back end."""

import json
from pathlib import Path

import pytest

from gradwatch.host.envs.environment import Local
from gradwatch.host.envs.profiles import Profile
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.runner.in_effect import Runtime, profile_in_effect
from support import IS_REFERENCE, LATEST, python_of

SEES_THE_SHELL = """
import os
import tensorflow as tf

def repro():
    names = ("TF_ENABLE_ONEDNN_OPTS", "CUDA_VISIBLE_DEVICES", "TF_FORCE_GPU_ALLOW_GROWTH")
    return [os.environ[name] for name in names] == ["1", "3", "true"]
"""
FITS = """
import keras
import numpy as np

model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(np.ones((4, 2)), np.full((4, 1), 9.0), verbose=0)
"""
GPU_PROFILE = """
[profile.gpu]
variables = { CUDA_VISIBLE_DEVICES = "0" }
"""


@pytest.mark.skipif(not IS_REFERENCE, reason="other platforms' builds may lack oneDNN")
def test_the_shell_is_kept_and_names_the_result(team):
    team.case("shell", SEES_THE_SHELL)
    shell = {"TF_ENABLE_ONEDNN_OPTS": 1, "TF_USE_LEGACY_KERAS": 1, "CUDA_VISIBLE_DEVICES": 3}
    (document,) = team.json("run", "--python", python_of(LATEST), "--accept", env=shell)
    assert document["cases"]["shell"]["verdict"] == "unaffected"
    assert [path.name for path in team.results.iterdir()] == ["local+legacy-keras+onednn.json"]
    # A baseline from when every such run was named `local` still catches a change.
    stored = next(team.results.iterdir())
    stored.rename(stored.with_name("local.json"))
    team.case("shell", "def repro(): return False", 'symptoms = ["unmet"]')
    changed = team("run", "--python", python_of(LATEST), env=shell, status=1)
    assert "changed verdict" in changed.stdout


def test_a_known_fault_is_no_news_beside_other_libraries(team):
    team.write("other/keras-3.12.0.dist-info/METADATA", "")
    team.write("other/tensorflow_probability-0.1.dist-info/METADATA", "")
    command = ["sweep", "tf.linalg.pinv", "--mode", "reverse", "--python", python_of(LATEST)]
    (found,) = team.json(*command, env={"PYTHONPATH": team.root / "other"})
    assert found["findings"] and found["environment"]["packages"]["keras"] == "3.12.0"


def test_a_gpu_profile_never_labels_a_run_on_the_cpu(team):
    team.configure('matrix = "matrix.toml"')
    team.case("square")
    team("env", "add", LATEST)
    team.write("matrix.toml", (team.root / "matrix.toml").read_text() + GPU_PROFILE)
    for where in (["--tf", LATEST], ["--python", python_of(LATEST)]):
        status = 2 if IS_REFERENCE or "--python" in where else 3
        assert "GPU" in team("run", *where, "--profile", "gpu", "--accept", status=status).stderr
    assert not team.results.exists()


def test_a_gpu_is_named_whether_or_not_a_profile_asks_for_it():
    """No GPU is at hand, so TensorFlow's answer is given."""
    info = EnvironmentInfo("local", "3", {"tensorflow": "2.22.0"})
    for profile, name in [(None, "gpu"), ("gpu", "gpu"), ("exact", "exact+gpu")]:
        environment = Local(Path("python"), profile=profile and Profile(profile, ()))
        assert profile_in_effect(environment, info, Runtime(gpu=True)) == name


def test_another_back_end_is_no_regression_and_is_refused_on_ones_own(team):
    team.case("square")
    team.write("home/keras.json", json.dumps({"backend": "torch"}))
    team.write("fit.py", FITS)
    torch = {"KERAS_HOME": team.root / "home"}
    pinned = team("try", "fit.py", "--tf", LATEST, env=torch)
    assert "keras.json sets Keras's back end to torch" in pinned.stderr
    own = ["--python", python_of(LATEST)]
    for command, shell in ((["why", "fit.py"], torch), (["run"], {"KERAS_BACKEND": "jax"})):
        assert (
            "covers only the TensorFlow back end"
            in team(*command, *own, env=shell, status=2).stderr
        )
    team.write("fit.py", f'import os\nos.environ["KERAS_BACKEND"] = "tensorflow"\n{FITS}')
    team("try", "fit.py", *own, env=torch)
