"""Platforms and profiles, as far as no build is needed."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.envs.locks import pins, read_lock
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.platforms import PLATFORMS
from gradwatch.host.envs.selection import Where, select_environments
from gradwatch.host.errors import HarnessError
from gradwatch.host.packages import by_library, library_name
from gradwatch.host.project import shipped_project
from gradwatch.host.results import store
from gradwatch.host.runner.variables import probe_variables
from support import LATEST, ROOT, gradwatch_json

PROJECT = shipped_project()
MATRIX = load_matrix(PROJECT.matrix)


def select(said=None, **where):
    return select_environments(PROJECT, Where(**where), (said if said is not None else []).append)


@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
def test_each_release_that_a_platform_has_is_locked_for_it(platform):
    for entry in (each for each in MATRIX.entries if each.exists_on(platform)):
        lock = read_lock(entry, PROJECT.locks, platform)
        assert "://" not in lock and by_library(pins(lock))["tensorflow"] == str(entry.tensorflow)


def test_a_release_that_a_platform_lacks_is_skipped_with_the_reason(monkeypatch):
    monkeypatch.setenv("GRADWATCH_PLATFORM", "macos-arm64")
    said = []
    assert [each.name for each in select(said, tf="quick")] == [f"{LATEST}+macos-arm64"]
    assert said == ["skipped 1.10, 2.0, 2.2: no build for macOS arm64"]
    monkeypatch.setenv("GRADWATCH_PLATFORM", "windows-x86_64")
    with pytest.raises(HarnessError, match="--python"):
        select(tf="latest")


def test_env_list_gives_the_platforms():
    listed = {row["name"]: row["platforms"] for row in gradwatch_json("env", "list")}
    assert listed["2.7"] == ["linux-x86_64"] and listed["2.13"] == list(PLATFORMS)


def test_another_platform_is_held_to_the_baseline_and_accepts_into_a_file_of_its_own(tmp_path):
    cases, name = select_cases(PROJECT.cases, ["tape/numpy_detour"]), "2.15+linux-aarch64"
    shared = store.baselines_for(PROJECT, [name], cases)[name]
    assert shared.cases["tape/numpy_detour"].verdict == "affected"
    own = replace(shared, environment=replace(shared.environment, name=name))
    store.accept(tmp_path, own, own.cases, forget=False)
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == [f"{name}.json"]


def test_only_a_profile_changes_the_variables_of_a_measurement(monkeypatch, tmp_path):
    monkeypatch.setenv("XLA_FLAGS", "--leak")
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    environments = select(tf="latest", profiles=["default,onednn"])
    plain, onednn = (probe_variables(each, None, tmp_path, measuring=True) for each in environments)
    assert not {"XLA_FLAGS", "TF_USE_LEGACY_KERAS"} & {*plain}
    assert plain | {"TF_ENABLE_ONEDNN_OPTS": "1"} == onednn != plain


@pytest.mark.parametrize("build", ["rocm", "intel", "aarch64", "macos", "cpu-aws"])
def test_other_builds_count_as_tensorflow(build):
    assert library_name(f"tensorflow-{build}") == "tensorflow" != library_name("tensorflow-text")


def test_no_command_imports_a_module_that_windows_lacks():
    code = """
import importlib, sys
import click, filelock, loky, psutil, requests, subprocess, tempfile
for name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
    sys.modules[name] = None
from gradwatch.host.cli import _COMMANDS
commands = [f"host.cli.{each}" for each in _COMMANDS]
for name in [*commands, "host.report.site", "inside.probe.server"]:
    importlib.import_module(f"gradwatch.{name}")
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
