"""Join a script's run to the catalogue: its error's case, and workarounds for its versions."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gradwatch.host.catalog.case import Case, Symptom
from gradwatch.host.catalog.plain_script import Script
from gradwatch.host.errors import UsageError
from gradwatch.host.files import read_python
from gradwatch.host.project import shipped_project
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.records import CaseResult, EnvironmentInfo
from gradwatch.host.results.script_runs import ScriptError, ScriptRun
from gradwatch.host.results.upgrade import advice_for, working_fixes
from gradwatch.shared.causes import CAUSES
from gradwatch.shared.causes.row import NO_GRADIENT
from gradwatch.shared.protocol.findings import CANNOT_TELL, KNOWN_ERROR, Finding

# Python itself words these, so any slip in a script can raise them.
_PYTHONS_OWN = re.compile(r"NoneType|index out of range|by zero|recursion depth")
# Whatever loses a gradient can end in one of these.
_ANY_CAUSE = re.compile(r"No gradients provided|`None` for gradient")
# A name that more than this share of the cases use, such as `fit`, does not point to one of them.
_COMMON_NAME = 0.1
# These findings have the right line for an error in the backward pass, and may lack its case.
_BACKWARD_ERRORS = ("unregistered_gradient", "backward_error")


class KnownCases:
    """The shipped catalogue. It is read only once a run has an error or names a case."""

    def __init__(self) -> None:
        self._archive = Archive.of(shipped_project())

    def explain(self, run: ScriptRun, script: Script) -> ScriptRun:
        findings = [self.with_working_advice(each, run.environment) for each in run.findings]
        if run.error:
            source = _source_around(run.error, script)
            if cases := self.cases_with(run.error, source, run.environment):
                findings = self._with_error(findings, run, cases, script)
        crashes = self._crashes_in(script, run.environment) if run.ending == "crash" else []
        return replace(run, findings=findings, remarks=[*run.remarks, *crashes])

    def _crashes_in(self, script: Script, info: EnvironmentInfo) -> list[str]:
        """A crash has no message to match, so name the cases that crash in the script's APIs."""
        source = "\n".join(cell.source for cell in script.cells)
        return [
            f"a known case kills the process on these versions. {case.title} "
            f"See `gradwatch show {case.id}`."
            for case in self._archive.cases
            if (result := self._affected(case, info))
            and any(variant.outcome == "crash" for variant in result.variants.values())
            and self._telling_names(case, source)
        ]

    def with_working_advice(self, finding: Finding, info: EnvironmentInfo) -> Finding:
        """Replace a case's workaround by another if it is recorded as failing on these versions."""
        if finding.case is None:
            return finding
        case = next(case for case in self._archive.cases if case.id == finding.case)
        result = self._affected(case, info)
        working = working_fixes(case, result) if result else case.fixes
        if any(fix.advice == finding.workaround and fix not in working for fix in case.fixes):
            return finding._replace(workaround=self._advice(case, info))
        return finding

    def cases_with(self, error: ScriptError, source: str, info: EnvironmentInfo) -> list[Case]:
        """Return the cases that raise this error on these versions, and fit it best."""
        ranked = []
        for case in self._archive.cases:
            listed = [s for s in case.symptoms if s.matches("raises", error.type, error.message)]
            for symptom in listed:
                if _PYTHONS_OWN.search(symptom.message) and not error.is_from_library:
                    continue
                names = self._telling_names(case, source)
                is_vague = _PYTHONS_OWN.search(symptom.message) or _ANY_CAUSE.search(
                    symptom.message
                )
                likeness = self._likeness(case, symptom, error, info)
                if likeness is not None and (names or not is_vague):
                    # Of `tf.gradients` and `keras.backend.gradients`, the one that is written wins.
                    parts = [part in source for part in case.apis[0].split(".")]
                    ranked.append((round(likeness, 1), names, all(parts), sum(parts), case))
        ranked.sort(key=lambda entry: entry[:4], reverse=True)
        closest = {entry[-1].id: entry[-1] for entry in ranked if entry[:3] == ranked[0][:3]}
        return list(closest.values())

    def _likeness(
        self, case: Case, symptom: Symptom, error: ScriptError, info: EnvironmentInfo
    ) -> float | None:
        """How like the recorded message it is. None if the case is known not to raise it here."""
        answer = self._archive.case_for(info, case)
        if answer is None:
            return 0.0
        variants = answer.result.variants.values()
        recorded = [v.error.message for v in variants if v.error and v.symptom == symptom.text]
        if answer.result.verdict != "affected" or not recorded:
            return None
        return max(difflib.SequenceMatcher(None, m, error.message[:500]).ratio() for m in recorded)

    def _telling_names(self, case: Case, source: str) -> int:
        """Count the case's APIs that the script names, leaving out those that most scripts do."""
        cases = self._archive.cases
        words = [re.compile(rf"\b{api.rpartition('.')[2]}\b") for api in case.apis]
        return sum(
            sum(bool(word.search(each.source)) for each in cases) < _COMMON_NAME * len(cases)
            for word in words
            if word.search(source)
        )

    def _with_error(
        self, findings: list[Finding], run: ScriptRun, cases: Sequence[Case], script: Script
    ) -> list[Finding]:
        case, error, advice = cases[0], run.error, self._advice(cases[0], run.environment)
        if error is None or {each.case for each in findings} & {each.id for each in cases}:
            return findings
        if any(each.cause in _BACKWARD_ERRORS for each in findings):
            return [
                each._replace(case=case.id, workaround=advice)
                if each.cause in _BACKWARD_ERRORS
                else each
                for each in findings
            ]
        # "No gradients provided" has many causes, and a rule has found which one it is.
        if "gradient" in error.message and any(each.symptom == NO_GRADIENT for each in findings):
            return findings
        others = ", ".join(each.id for each in cases[1:])
        found = Finding(
            KNOWN_ERROR,
            error.file,
            error.line,
            _line_of(error, script),
            None,
            [],
            f"raises {error.type}",
            CAUSES[KNOWN_ERROR].wording.format(title=case.title),
            note=f"The same error can also come from {others}." if others else None,
            case=case.id,
            workaround=advice,
        )
        # The case says what "cannot tell" could not.
        return [*(each for each in findings if each.cause != CANNOT_TELL), found]

    def _affected(self, case: Case, info: EnvironmentInfo) -> CaseResult | None:
        answer = self._archive.case_for(info, case)
        return answer.result if answer and answer.result.verdict == "affected" else None

    def _advice(self, case: Case, info: EnvironmentInfo) -> str | None:
        result = self._affected(case, info)
        if result is None:
            untried = (
                f"{fix.advice} (It is not recorded for these versions.)" for fix in case.fixes
            )
            return next(untried, None)
        if not working_fixes(case, result):
            return f"No workaround is known for these versions. {case.no_workaround or ''}".strip()
        return advice_for(case, result)


def _source_of(file: str | None, script: Script) -> str:
    cells = {cell.name: cell.source for cell in script.cells}
    if file is None or file in cells:
        return cells.get(file or "", "")
    try:
        return read_python(Path(file))
    except (UsageError, OSError):
        return ""


def _source_around(error: ScriptError, script: Script) -> str:
    return "\n".join([*(cell.source for cell in script.cells), _source_of(error.file, script)])


def _line_of(error: ScriptError, script: Script) -> str:
    lines = _source_of(error.file, script).split("\n")
    return lines[error.line - 1].strip() if error.line and error.line <= len(lines) else ""
