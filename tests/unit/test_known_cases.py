"""An error's case, and the workaround that is recorded as working, with no TensorFlow."""

import pytest

from gradwatch.host.catalog.plain_script import Cell, Script
from gradwatch.host.jobs.known_cases import KnownCases
from gradwatch.host.project import shipped_project
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.script_runs import ScriptError, ScriptRun
from gradwatch.host.results.upgrade import working_fixes
from gradwatch.shared.protocol.findings import Finding
from support import LATEST, ROOT

ARCHIVE, KNOWN = Archive.of(shipped_project()), KnownCases()


def explained(release, source, kind, message, is_from_library=True):
    error = ScriptError(kind, message, "train.py", 1, is_from_library)
    run = ScriptRun(ARCHIVE.environment_named(release), "raised", error=error)
    return KNOWN.explain(run, Script(ROOT, (Cell("train.py", source),), ())).findings


@pytest.mark.parametrize("tf", ["2.15", LATEST])
def test_each_recorded_error_leads_back_to_its_case(tf):
    missed, tried = [], 0
    for case in ARCHIVE.cases:
        result = ARCHIVE.results.get(tf).cases[case.id]
        if result.verdict == "affected" and (error := result.repro.error):
            found = explained(tf, case.source, error.type, error.message)
            tried += 1
            if [each.case for each in found] != [case.id]:
                missed.append((case.id, [each.case for each in found]))
    assert not missed, str(missed)
    assert tried > 30


def test_an_error_that_any_script_can_raise_needs_more_evidence():
    error = "TypeError", "'NoneType' object is not subscriptable"
    (found,) = explained("2.0", "tf.math.segment_max(x, ids)", *error)
    assert (found.case, found.source) == ("ops/segment_max_eager", "tf.math.segment_max(x, ids)")
    assert explained("2.0", "tf.math.segment_max(x, ids)", *error, is_from_library=False) == []
    assert explained("2.0", "model.fit(x, y)", *error) == []
    assert (
        explained("2.2", "model.fit(x, y)", "ValueError", "No gradients provided for any variable")
        == []
    )


def test_a_crash_is_linked_to_a_case_only_by_its_api_and_release():
    def remarks(release, source):
        run = ScriptRun(ARCHIVE.environment_named(release), "crash", detail="killed by SIGFPE")
        return KNOWN.explain(run, Script(ROOT, (Cell("train.py", source),), ())).remarks

    (remark,) = remarks("2.22", "tf.linalg.sqrtm(x)")
    assert "function/empty_batch_crashes_grappler" in remark
    assert remarks("2.22", "tf.linalg.expm(x)") == remarks("2.6", "tf.linalg.sqrtm(x)") == []


def test_a_case_that_the_release_does_not_have_is_not_blamed():
    error = "LookupError", "gradient registry has no entry for: Eig"
    assert explained("2.2", "tf.linalg.eig(x)", *error)
    assert explained(LATEST, "tf.linalg.eig(x)", *error) == []


def test_a_workaround_that_is_recorded_as_failing_gives_way_to_one_that_works():
    results, replaced = ARCHIVE.results.get(LATEST), 0
    for case in ARCHIVE.cases:
        result = results.cases[case.id]
        if result.verdict != "affected":
            continue
        works = [" ".join(fix.advice.split()) for fix in working_fixes(case, result)]
        for text in (" ".join(fix.advice.split()) for fix in case.fixes):
            given = Finding("", None, None, "", None, [], "", "", None, case.id, text)
            advice = KNOWN.with_working_advice(given, results.environment).workaround
            assert advice == (text if text in works else works[0])
            replaced += advice != text
    assert replaced
