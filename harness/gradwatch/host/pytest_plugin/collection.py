"""Tell case files from the rest. The runner is imported only once there is a case."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from gradwatch.host.catalog.selection import is_case_name, located
from gradwatch.host.errors import GradwatchError
from gradwatch.host.files import SOURCE_LIMIT, decode
from gradwatch.host.project import Project, find_project, shipped_project

_PROJECT = pytest.StashKey[Project]()


@pytest.hookimpl(hookwrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, None]:
    outcome = yield
    if file_path.suffix != ".py" or outcome.excinfo:
        return
    project = _project(parent.config)
    if _is_case(located(file_path, project.cases), project, parent.config):
        from gradwatch.host.pytest_plugin.items import case_collector

        # In place of pytest's own collector, which would import TensorFlow here.
        outcome.force_result([case_collector(file_path, project, parent)])


def _was_asked(config: pytest.Config) -> bool:
    return bool(config.option.gradwatch_tf or config.option.gradwatch_python)


def _project(config: pytest.Config) -> Project:
    if _PROJECT not in config.stash:
        try:
            project = find_project(config.invocation_params.dir)
            config.stash[_PROJECT] = project if project.root else find_project(config.rootpath)
        except GradwatchError as error:
            config.stash[_PROJECT] = shipped_project()
            if _was_asked(config):
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
            # The rest of somebody's tests must still run.
            if reporter := config.pluginmanager.getplugin("terminalreporter"):
                reporter.write_line(f"gradwatch: no cases were collected. {error}")
    return config.stash[_PROJECT]


def _is_case(path: Path, project: Project, config: pytest.Config) -> bool:
    """Anything in the cases folder; elsewhere, a file that says so, or has a repro under --tf."""
    if path.is_relative_to(project.cases):
        return is_case_name(path.relative_to(project.cases))
    if path.name.startswith("test_") or not is_case_name(Path(path.name)):
        return False
    try:
        with path.open("rb") as stream:
            source = decode(stream.read(SOURCE_LIMIT), errors="replace")
    except OSError:
        return False
    says_so = re.search(r"(?m)^# \[tool\.gradwatch\]", source)
    return bool((_was_asked(config) or says_so) and re.search(r"(?m)^def repro\(", source))
