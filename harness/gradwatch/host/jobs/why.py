"""`why`: trace a script eagerly, and run it as written where its graphs may do otherwise."""

import dataclasses
import shutil

from msgspec.structs import replace

from gradwatch.host.catalog.plain_script import Script
from gradwatch.host.envs.environment import Environment
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.selection import Where, select_environments
from gradwatch.host.errors import ExitStatus, UsageError
from gradwatch.host.jobs.known_faults import known_faults
from gradwatch.host.project import Project
from gradwatch.host.results.script_runs import ScriptRun, SeenGradient
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.scripts import ScriptOptions, run_script
from gradwatch.shared.numeric.outcomes import SYMPTOMS
from gradwatch.shared.protocol.findings import CANNOT_TELL, Finding


def diagnose(
    project: Project, script: Script, where: Where, how: ScriptOptions, say: Say
) -> ScriptRun:
    environment, options = _one_environment(project, where, say), Options(package=project.package)
    how = dataclasses.replace(how, requires=("tensorflow>=2.1",))
    traced, report = run_script(script, environment, options, how, say)
    if traced.ending == "unsupported":
        raise UsageError(
            f"Cannot diagnose on {environment.name}, which is {traced.detail}. "
            "Choose another environment with --tf or --python."
        )
    remarks = [*traced.remarks, *known_faults(project, traced.environment, report.uses)]
    traced = replace(traced, remarks=remarks)
    is_explained = any(finding.cause != CANNOT_TELL for finding in traced.findings)
    is_doubtful = traced.ran_functions_eagerly and bool(traced.findings or traced.error)
    if is_explained or traced.ending == "timeout":
        return traced
    if not (report.may_differ_in_graphs or is_doubtful):
        return traced
    say("Its graphs may behave otherwise than they did eagerly. Running it once more, as written.")
    as_written = dataclasses.replace(how, observer="record")
    return _reconciled(traced, run_script(script, environment, options, as_written, say)[0])


def status_of(run: ScriptRun) -> ExitStatus:
    """A run that saw no gradient checked nothing, and is no pass."""
    return ExitStatus.FINDING if run.findings or run.is_bad or not run.steps else ExitStatus.OK


def _one_environment(project: Project, where: Where, say: Say) -> Environment:
    if where.tf is None and where.python is None:
        if where.overrides:
            raise UsageError("--with changes a pinned environment. Choose one with --tf.")
        where = where._replace(python="python" if shutil.which("python") else "python3")
    environment, *others = select_environments(project, where, say)
    if others:
        raise UsageError("why runs on one release. Name one, or compare many with `gradwatch try`.")
    return environment


def _reconciled(traced: ScriptRun, plain: ScriptRun) -> ScriptRun:
    """The plain run says what is wrong; what only the traced one shows came from tracing."""
    bad = [seen for seen in plain.bad_gradients if seen.status != "zero"]
    bad = [seen for seen in bad if seen.status != "none" or seen.name not in traced.zero_filled]
    findings = traced.findings if bad else []
    if not findings:
        calls: dict[tuple[str | None, int | None, str], list[SeenGradient]] = {}
        for seen in bad:
            calls.setdefault((seen.file, seen.line, SYMPTOMS[seen.status]), []).append(seen)
        findings = [
            _graph_only(file, line, symptom, list(dict.fromkeys(seen.name for seen in group)))
            for (file, line, symptom), group in calls.items()
        ]
    if plain.error and (traced.error is None or traced.error.type != plain.error.type):
        error = plain.error
        findings.append(_graph_only(error.file, error.line, error.type, []))
    return replace(
        plain,
        findings=findings,
        gradients=[],
        remarks=traced.remarks,
        weights="" if findings else traced.weights,
        zero_filled=traced.zero_filled,
        ran_functions_eagerly=traced.ran_functions_eagerly,
    )


def _graph_only(file: str | None, line: int | None, symptom: str, names: list[str]) -> Finding:
    explanation = "cannot tell: it happens only in graph mode, which cannot be traced"
    return Finding(CANNOT_TELL, file, line, "", None, names, symptom, explanation)
