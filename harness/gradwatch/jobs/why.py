"""`why`: trace a script eagerly, and check in graph mode what eager execution may have hidden."""

import dataclasses

from msgspec.structs import replace

from gradwatch.catalog.plain_script import Script
from gradwatch.envs.environment import Environment
from gradwatch.envs.home import Say
from gradwatch.errors import UsageError
from gradwatch.protocol.findings import CANNOT_TELL, Finding
from gradwatch.results.script_runs import ScriptRun, SeenGradient
from gradwatch.runner.options import Options
from gradwatch.runner.scripts import ScriptOptions, run_script

_SYMPTOMS = {"none": "no gradient", **dict.fromkeys(("nan", "inf"), "NaN or infinite gradient")}


def diagnose(
    script: Script, environment: Environment, options: Options, how: ScriptOptions, say: Say
) -> ScriptRun:
    tracing = dataclasses.replace(how, observer="diagnose", requires=("tensorflow>=2.1",))
    traced = run_script(script, environment, options, tracing, say)
    if traced.ending == "unsupported":
        raise UsageError(
            f"Cannot diagnose on {environment.name}, which is {traced.detail}. "
            "Choose another environment with --tf or --python."
        )
    is_explained = any(finding.cause != CANNOT_TELL for finding in traced.findings)
    may_differ = traced.ran_functions_eagerly or not traced.steps
    if is_explained or not may_differ or traced.ending == "timeout":
        return traced
    say("Tracing found no cause. Running the script once more as written, with its graphs.")
    return _reconciled(traced, run_script(script, environment, options, how, say))


def _reconciled(traced: ScriptRun, plain: ScriptRun) -> ScriptRun:
    """The plain run says what is wrong; what only the traced one shows came from tracing."""
    bad = [seen for seen in plain.gradients if seen.status in _SYMPTOMS and not seen.is_frozen]
    bad = [seen for seen in bad if seen.status != "none" or seen.name not in traced.zero_filled]
    findings = traced.findings if bad else []
    if not findings:
        calls: dict[tuple[str | None, int | None, str], list[SeenGradient]] = {}
        for seen in bad:
            calls.setdefault((seen.file, seen.line, _SYMPTOMS[seen.status]), []).append(seen)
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
        zero_filled=traced.zero_filled,
        ran_functions_eagerly=traced.ran_functions_eagerly,
    )


def _graph_only(file: str | None, line: int | None, symptom: str, names: list[str]) -> Finding:
    explanation = "cannot tell: it happens only in graph mode, which cannot be traced"
    return Finding(CANNOT_TELL, file, line, "", None, names, symptom, explanation)
