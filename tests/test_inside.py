"""Run each test in tests/inside beside real TensorFlow, in a process of its own."""

import contextlib
import re

import pytest

from gradwatch.host.catalog.case import Case, Variant
from gradwatch.host.envs.locks import as_locked
from gradwatch.host.envs.platforms import this_platform
from gradwatch.host.project import shipped_project
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.target import Target
from gradwatch.host.runner.worker import Worker
from support import ROOT

AS_A_CASE = """
def repro():
    import traceback
    try:
        {name}()
    except BaseException:
        with open({log!r}, "w") as log:
            traceback.print_exc(file=log)
        raise
    return {{"passed": True}}
"""
TESTS = [
    pytest.param(path, name, id=f"{path.stem}-{name.removeprefix('test_')}")
    for path in sorted((ROOT / "tests" / "inside").glob("*.py"))
    for name in re.findall(r"(?m)^def (test_\w+)", path.read_text())
]


@pytest.fixture(scope="session")
def worker(release):
    environment = as_locked(release, shipped_project().locks, this_platform())
    with (
        contextlib.closing(Target(environment, Options(use_cache=False), print)) as target,
        contextlib.closing(Worker(target)) as worker,
    ):
        yield worker


@pytest.mark.parametrize(("path", "name"), TESTS)
def test_beside_tensorflow(worker, path, name, tmp_path):
    log, source = tmp_path / "traceback", path.read_text()
    needs = tuple(re.findall(r'(?m)^NEEDS = "(.*)"', source))
    source += AS_A_CASE.format(name=name, log=str(log))
    repro = Variant("repro", "repro", "", "", 1)
    result = worker.run(Case(name, path, source, name, "", (repro,), dependencies=needs), None)
    if result.verdict == "unsupported":
        pytest.skip(f"needs {needs[0]}")
    if result.verdict != "unaffected":
        failure = log.read_text() if log.exists() else result.describe()
        if skipped := re.search(r"SkipTest: (.*)", failure):
            pytest.skip(skipped[1])
        pytest.fail(failure, pytrace=False)
