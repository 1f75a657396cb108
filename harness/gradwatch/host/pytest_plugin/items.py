"""The pytest side of a run: one item for each case and environment."""

import contextlib
import sys
from collections.abc import Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pytest

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.reader import read_case
from gradwatch.host.catalog.selection import id_of, located
from gradwatch.host.envs.environment import Environment
from gradwatch.host.envs.selection import Where, select_environments
from gradwatch.host.errors import ExitStatus, GradwatchError
from gradwatch.host.project import Project
from gradwatch.host.report.text import printable, shorten
from gradwatch.host.results import store
from gradwatch.host.results.assessment import broken_fixes, failure_of
from gradwatch.host.results.records import RESULTS_FORMAT, CaseResult, Document
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.target import Target, as_measured
from gradwatch.host.runner.worker import Worker, probe_order

_RUN = "gradwatch-run"


def case_collector(path: Path, project: Project, parent: pytest.Collector) -> pytest.File:
    plugins = parent.config.pluginmanager
    if not plugins.has_plugin(_RUN):
        plugins.register(_Run(parent.config, project), _RUN)
    return CaseFile.from_parent(parent, path=path)


class _Run:
    """One process's share of a run. It keeps a probe for as long as the environment stays."""

    def __init__(self, config: pytest.Config, project: Project) -> None:
        self._config, self.project = config, project
        self._worker: Worker | None = None
        self._baseline: Document | None = None

    @cached_property
    def environments(self) -> list[Environment]:
        option = self._config.option
        given = option.gradwatch_with, option.gradwatch_python, option.gradwatch_profile or ()
        where = Where(option.gradwatch_tf, *given)
        return as_measured(select_environments(self.project, where, self._say), self._say)

    def measure(self, case: Case, environment: Environment) -> tuple[Document, CaseResult | None]:
        if self._worker is None or self._worker.target.environment != environment:
            self.pytest_sessionfinish()
            options = Options(
                isolation=self._config.option.gradwatch_isolation,
                use_cache=not self._config.option.gradwatch_no_cache,
                package=self.project.package,
            )
            self._baseline = store.baseline_on_any_platform(self.project.results, environment.name)
            self._worker = Worker(Target(environment, options, self._say))
        is_own = case.path.is_relative_to(self.project.cases)
        baseline = self._baseline.cases.get(case.id) if self._baseline and is_own else None
        result = self._worker.run(case, baseline)
        return Document(RESULTS_FORMAT, self._worker.target.known_info, {case.id: result}), baseline

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Group the cases by environment, and leave every other test where it is."""
        cases = [item for item in items if isinstance(item, CaseItem)]
        cases.sort(key=lambda i: (self.environments.index(i.environment), probe_order(i.case)))
        ordered = iter(cases)
        items[:] = [next(ordered) if isinstance(item, CaseItem) else item for item in items]

    def recorded(self) -> list[Document]:
        return store.results_in(self.project.results).releases

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if isinstance(item, CaseItem) and call.when == "call" and item.document:
            # An attribute of the report, which xdist carries to the controlling process.
            report.gradwatch = msgspec.json.encode(item.document).decode()

    def pytest_sessionfinish(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()
            worker.target.close()

    def _say(self, message: str) -> None:
        capture = self._config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(printable(f"\ngradwatch: {message}"), end=" ", file=sys.stderr, flush=True)


class CaseFile(pytest.File):
    def collect(self) -> Iterator["CaseItem"]:
        run = _run_of(self.config)
        path = located(self.path, run.project.cases)
        try:
            case = read_case(path, id_of(path, run.project.cases, path.parent))
        except GradwatchError as error:
            raise self.CollectError(printable(str(error))) from None
        try:
            environments = run.environments
        except GradwatchError as error:
            self.session.shouldfail = printable(str(error))
            raise self.CollectError(printable(str(error))) from None
        for environment in environments:
            name = f"{case.id}[{environment.name}]"
            # Spelt out, or pytest 9.2 reads the brackets differently in its record for --lf.
            nodeid = f"{self.nodeid}::{name}"
            yield CaseItem.from_parent(
                self, name=name, nodeid=nodeid, case=case, environment=environment
            )


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, environment: Environment, **node: Any) -> None:
        super().__init__(**node)
        self.case, self.environment = case, environment
        self.document: Document | None = None

    def runtest(self) -> None:
        try:
            self.document, baseline = _run_of(self.config).measure(self.case, self.environment)
        except GradwatchError as error:
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        result = self.document.cases[self.case.id]
        if result.verdict == "error":
            pytest.fail(printable(f"harness error: {result.reason}"), pytrace=False)
        broken = broken_fixes(self.case.id, result, baseline, _run_of(self.config).recorded)
        if failure := failure_of(result, baseline) or broken:
            pytest.fail(printable(failure), pytrace=False)
        if result.verdict == "affected":
            pytest.xfail(printable(shorten(result.describe(), 120)))
        if result.verdict != "unaffected":
            reason = result.reason or f"needs {', '.join(self.case.dependencies)}"
            raise pytest.skip.Exception(
                printable(f"{result.verdict}: {reason}"), _use_item_location=True
            )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.variants[0].line - 1, self.name


class ResultsWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._documents: dict[str, Document] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, "gradwatch", None):
            part = msgspec.json.decode(encoded, type=Document)
            if any(result.verdict != "error" for result in part.cases.values()):
                self._documents.setdefault(part.name, part).cases.update(part.cases)

    def pytest_sessionfinish(self) -> None:
        for document in self._documents.values():
            try:
                store.add_to_output(self._folder, document)
            except GradwatchError as error:
                pytest.exit(str(error), ExitStatus.HARNESS)


def _run_of(config: pytest.Config) -> _Run:
    run = config.pluginmanager.getplugin(_RUN)
    assert isinstance(run, _Run)
    return run
