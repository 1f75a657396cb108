"""Case files as pytest items. Every pytest run loads this, so the runner waits for a case."""

import re
from collections.abc import Generator
from pathlib import Path

import pytest

from gradwatch.catalog.selection import is_case_name
from gradwatch.errors import GradwatchError
from gradwatch.files import SOURCE_LIMIT, decode
from gradwatch.project import Project, find_project

_PROJECT = pytest.StashKey[Project]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gradwatch", "TensorFlow gradient cases")
    group.addoption("--tf", metavar="RELEASES", help="Releases to run cases on (default: quick).")
    group.addoption(
        "--gradwatch-with", action="append", default=[], metavar="REQ", help="Override a package."
    )
    group.addoption("--gradwatch-python", metavar="PATH", help="Use an environment that you have.")
    group.addoption("--gradwatch-output", metavar="DIR", help="Write the results files here.")
    group.addoption("--gradwatch-no-cache", action="store_true", help="Run unchanged cases too.")
    group.addoption("--gradwatch-isolation", choices=["fork", "spawn"], default="fork")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("gradwatch_output") and not hasattr(config, "workerinput"):
        from gradwatch.pytest_plugin.items import ResultsWriter

        config.pluginmanager.register(ResultsWriter(Path(config.getoption("gradwatch_output"))))


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    collectors = yield
    if file_path.suffix != ".py":
        return collectors
    project = _project(parent.config)
    if not _is_case(file_path.resolve(), project, parent.config):
        return collectors
    from gradwatch.pytest_plugin.items import case_collector

    # In place of pytest's own collector, which would import TensorFlow here.
    return [case_collector(file_path, project, parent)]


def _project(config: pytest.Config) -> Project:
    if _PROJECT not in config.stash:
        try:
            project = find_project(config.invocation_params.dir)
            config.stash[_PROJECT] = project if project.root else find_project(config.rootpath)
        except GradwatchError as error:
            raise pytest.UsageError(str(error)) from None
    return config.stash[_PROJECT]


def _is_case(path: Path, project: Project, config: pytest.Config) -> bool:
    """Anything in the cases folder; elsewhere, a file that says so, or has a repro under --tf."""
    if path.is_relative_to(project.cases):
        return is_case_name(path.relative_to(project.cases))
    if path.name.startswith("test_") or not is_case_name(Path(path.name)):
        return False
    with path.open("rb") as stream:
        source = decode(stream.read(SOURCE_LIMIT), errors="replace")
    was_asked = config.getoption("tf") or config.getoption("gradwatch_python")
    says_so = re.search(r"(?m)^# \[tool\.gradwatch\]", source)
    return bool((was_asked or says_so) and re.search(r"(?m)^def repro\(", source))
