"""`bisect`: find the adjacent versions between which a case, an API or a script changes."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from gradwatch.catalog.plain_script import read_script
from gradwatch.catalog.reader import defines_repro
from gradwatch.catalog.selection import is_api_name, select_case
from gradwatch.envs.home import Say
from gradwatch.envs.matrix import Matrix, load_matrix
from gradwatch.envs.selection import matrix_entries, plain_name
from gradwatch.errors import UsageError
from gradwatch.jobs.bisect.bisector import Bisector, Bounds
from gradwatch.jobs.bisect.subjects import ApiSubject, CaseSubject, ScriptSubject, Subject
from gradwatch.jobs.sweep import Apis
from gradwatch.project import Project
from gradwatch.results.bisection import Bisection
from gradwatch.runner.options import Options
from gradwatch.runner.scripts import ScriptOptions


@dataclass(frozen=True)
class Axis:
    """What moves: one `package`, the nightlies, or else TensorFlow's releases."""

    package: str | None = None
    nightly: bool = False
    low: str | None = None
    high: str | None = None
    tf: str | None = None


def bisect(
    project: Project, selector: str, axis: Axis, options: Options, how: ScriptOptions, say: Say
) -> Bisection:
    if axis.nightly and (axis.package or axis.tf):
        raise UsageError("--nightly moves TensorFlow itself. Leave out --package and --tf.")
    matrix = load_matrix(project.matrix)
    names = None if axis.package or axis.nightly else matrix
    bounds = Bounds(_version(axis.low, names), _version(axis.high, names))
    if bounds.low and bounds.high and bounds.low >= bounds.high:
        raise UsageError(f"--from {axis.low} is not older than --to {axis.high}. Swap them.")
    subject, rerun = _subject(project, selector, how, say)
    recorded = subject.recorded(project, matrix.names)
    bisector = Bisector(project, matrix, subject, recorded, bounds, options, say)
    if axis.nightly:
        found = bisector.over_nightlies()
    elif axis.package:
        found = bisector.over_package(
            axis.package, matrix_entries(axis.tf, matrix) if axis.tf else []
        )
    else:
        found = bisector.over_releases(matrix_entries(axis.tf or "all", matrix))
    return Bisection(found, bisector.skipped, ["gradwatch", *rerun])


def _subject(
    project: Project, selector: str, how: ScriptOptions, say: Say
) -> tuple[Subject, list[str]]:
    if Path(selector).is_file() and not defines_repro(Path(selector)):
        arguments = ["--", *how.arguments] if how.arguments else []
        return ScriptSubject(read_script(Path(selector), say), how), ["try", selector, *arguments]
    if is_api_name(selector, project.cases):
        apis = Apis(project)
        api = apis.select_one(selector)
        return ApiSubject(project, api, apis.table[api]), ["sweep", api]
    return CaseSubject(select_case(project.cases, selector)), ["run", selector, "-v"]


def _version(text: str | None, names: Matrix | None) -> Version | None:
    if text is None:
        return None
    if names and (entry := names.named(plain_name(text))):
        return entry.tensorflow
    try:
        return Version(plain_name(text))
    except InvalidVersion:
        raise UsageError(f"'{text}' is no version. Write it like 2.3.4.") from None
