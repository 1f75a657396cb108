import json
import subprocess
import sys

import pytest

from gradwatch.host.envs.tools import uv_program
from support import FAST, UNWATCHED


@pytest.fixture
def run_pytest(team, pytester, monkeypatch):
    team.case("tape/healthy")
    team.case("tape/known", UNWATCHED, 'symptoms = ["none", "nan"]')
    team.case("tape/too_new", dependencies='"tensorflow>=99"')
    monkeypatch.chdir(team.root)
    return lambda *options: pytester.run(sys.executable, "-m", "pytest", *options)


@pytest.fixture
def pytester(pytester, monkeypatch):
    """It moves HOME, and the built environments would be out of reach."""
    monkeypatch.undo()
    return pytester


def test_known_bugs_are_xfails_under_xdist(team, run_pytest):
    result = run_pytest("cases", "--tf", FAST, "-n", "2", "--gradwatch-output=out")
    result.assert_outcomes(passed=1, xfailed=1, skipped=1)
    team.run("--output", "cli")
    written = [(team.root / name / f"{FAST}.json").read_bytes() for name in ("out", "cli")]
    assert written[0] == written[1] and len(json.loads(written[0])["cases"]) == 3


def test_there_is_an_item_for_each_case_and_environment(run_pytest):
    result = run_pytest("cases", "--tf", "2.14..2.15", "--collect-only", "-q", "-k", "known")
    assert [line for line in result.outlines if "::" in line] == [
        "cases/tape/known.py::tape/known[2.14]",
        "cases/tape/known.py::tape/known[2.15]",
    ]


def test_a_change_fails_with_both_sides_and_can_be_rerun_alone(team, run_pytest):
    team.run("--accept")
    baseline = team.results / f"{FAST}.json"
    baseline.write_text(baseline.read_text().replace('"none"', '"nan"'))
    result = run_pytest("cases", "--tf", FAST, "-x")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*baseline: nan (x)", "*now:      none (x)"])
    run_pytest("cases", "--tf", FAST, "--lf").assert_outcomes(failed=1)


def test_a_misspelt_release_is_a_short_error(run_pytest):
    result = run_pytest("cases", "--tf", "lastest")
    assert result.ret != 0 and "Did you mean 'latest'?" in result.stdout.str()


def test_it_does_nothing_in_a_project_without_cases(pytester, tmp_path, monkeypatch):
    folder = tmp_path / "other"
    (folder / "cases").mkdir(parents=True)
    (folder / "cases" / "helper.py").write_text("def repro(): pass\n")
    (folder / "cases" / "test_plain.py").write_text(
        "import sys\ndef test_plain(): assert 'gradwatch.host.runner' not in sys.modules\n"
    )
    monkeypatch.chdir(folder)
    pytester.run(sys.executable, "-m", "pytest").assert_outcomes(passed=1)


def test_a_project_keeps_its_own_tf_option(team, run_pytest):
    team.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--tf')")
    team.write("test_own.py", "def test_own(request): assert request.config.option.tf == 'mine'")
    run_pytest("test_own.py", "--tf", "mine").assert_outcomes(passed=1)
    result = run_pytest("cases", "--tf=mine", "--gradwatch-tf=2.15", "--collect-only", "-q")
    assert "tape/known[2.15]" in result.stdout.str()


def test_an_old_pytest_still_runs(team, pytester, monkeypatch):
    old = team.root / "old"
    install = ["pip", "install", "-q", "--python", sys.executable, "--target", old, "pytest==6.2.5"]
    subprocess.run([uv_program(), *install], check=True)
    team.write("test_own.py", "import pytest\ndef test_own(): assert pytest.__version__ == '6.2.5'")
    monkeypatch.chdir(team.root)
    monkeypatch.setenv("PYTHONPATH", str(old))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    plugins = ["-p", "gradwatch.host.pytest_plugin", "-p", "gradwatch.inside.pytest_why"]
    pytester.run(sys.executable, "-m", "pytest", "test_own.py", *plugins).assert_outcomes(passed=1)
