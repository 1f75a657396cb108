"""The catalogue's rules, checked against its recorded results."""

import ast
import re
import subprocess
import sys

import pytest
from gradwatch.diagnose.catalogue import MATCHING_CASES

from gradwatch.catalog.selection import select_cases
from gradwatch.envs.locks import pins, read_lock
from gradwatch.envs.matrix import load_matrix
from gradwatch.packages import by_library
from gradwatch.project import shipped_project
from gradwatch.results import store
from gradwatch.results.history import History
from gradwatch.results.upgrade import working_fixes
from gradwatch.search.ranking import COMMONEST_NONE_CASES
from support import OLDEST, ROOT, gradwatch, gradwatch_json, python_of

PROJECT = shipped_project()
CASES = select_cases(PROJECT.cases)
DOCUMENTS = store.read_folder(PROJECT.results)
MATRIX = load_matrix(PROJECT.matrix)
FAMILIES = {"tape", "ops", "numeric", "function", "keras", "tensorboard", "data", "tfp"}
LIBRARIES = {"numpy", "tensorflow", "keras", "tf_keras", "tensorflow_probability"}
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)


@each_case
def test_a_case_is_complete_and_stands_alone(case):
    assert case.family in FAMILIES
    assert case.kind and case.symptoms and case.cause
    assert case.upstream and all(url.startswith("https://") for url in case.upstream)
    assert all(variant.advice for variant in case.variants[1:])
    assert bool(case.fixes) != bool(case.no_workaround)
    assert case.imports <= LIBRARIES | sys.stdlib_module_names
    assert re.search(r'\nif __name__ == "__main__":\n.*repro\(\)', case.source, re.DOTALL)
    assert "__version__" not in case.source
    for symptom in (*case.symptoms, *case.accepts):
        assert symptom.message or not symptom.exception, "any error of the type would match"


@each_case
def test_expected_values_do_not_come_from_tensorflow(case):
    for node in ast.parse(case.source).body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("expected"):
            names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
            assert not names & {"tf", "tfp", "keras", "repro", "fix"}


@each_case
def test_a_case_reproduces_and_its_fix_works(case):
    history = History(case.id, DOCUMENTS)
    assert history.newest_affected, "it affects no release"
    assert case.no_workaround or working_fixes(case, history.newest_affected.result)
    results = [document.cases[case.id] for document in DOCUMENTS]
    assert not {result.verdict for result in results} & {"unexplained", "flaky"}
    seen = [result.variants for result in results if result.variants]
    assert all(list(variants) == [v.name for v in case.variants] for variants in seen)
    matched = {v.symptom or v.outcome for variants in seen for v in variants.values()}
    assert {symptom.text for symptom in case.symptoms} <= matched, "a symptom is never seen"
    if case.has_expected and not case.no_workaround:
        assert any(v.outcome == "ok" for variants in seen for v in variants.values())
    if {symptom.outcome for symptom in case.symptoms} & {"wrong", "zero", "nan", "inf"}:
        assert case.has_expected


@each_case
def test_advice_is_named_for_what_it_really_does(case):
    history = History(case.id, DOCUMENTS)
    for variant in case.variants[1:]:
        coverage = history.coverage(variant.name)
        assert coverage.fails if variant.role == "nonfix" else coverage.works, variant.name


def test_few_results_are_blocked_and_few_cases_lack_a_workaround():
    verdicts = [result.verdict for document in DOCUMENTS for result in document.cases.values()]
    assert verdicts.count("blocked") < 0.02 * len(verdicts)
    assert sum(bool(case.no_workaround) for case in CASES) <= len(CASES) / 10
    assert len({case.title for case in CASES}) == len(CASES)


@pytest.mark.parametrize("entry", MATRIX.entries, ids=lambda entry: entry.name)
def test_a_baseline_was_measured_on_its_lock(entry):
    lock = read_lock(entry, PROJECT.locks)
    assert "://" not in lock and lock.count("--hash=sha256:") >= len(pins(lock))
    baseline = store.read_baseline(PROJECT.results, entry.name)
    assert by_library(pins(lock)).items() <= baseline.environment.packages.items()
    assert list(baseline.cases) == [case.id for case in CASES]


@pytest.mark.parametrize("document", DOCUMENTS, ids=lambda document: document.name)
def test_a_baseline_is_canonical_and_holds_nothing_of_a_machine(document):
    recorded = store.results_path(PROJECT.results, document.name).read_bytes()
    assert recorded == store.encode(document)
    assert not re.search(rb"/(home|root|tmp|Users)/|site-packages/|0x[0-9a-f]{8}|\d{14}", recorded)


def test_the_cases_that_the_code_points_to_exist():
    named = {case_id for cases in MATCHING_CASES.values() for case_id in cases.values()}
    assert {*named, *COMMONEST_NONE_CASES} <= {case.id for case in CASES}


def test_the_report_is_current():
    assert gradwatch("report", "--check").stdout == ""


def test_a_stale_report_is_noticed(tmp_path):
    stale = tmp_path / "README.md"
    gradwatch("report", "--output", stale)
    stale.write_text(stale.read_text().replace("fixed in 2.22", "fixed in 2.21"))
    assert "is stale" in gradwatch("report", "--check", "--output", stale, status=1).stdout


def test_a_printed_script_runs_by_itself_on_tensorflow_1(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(gradwatch("show", "tape/concat_outside_tape", "--script", "--tf=1.10").stdout)
    python = python_of(OLDEST)
    assert subprocess.check_output([python, script], text=True) == "{'a': None, 'b': None}\n"


def test_a_new_case_runs_at_once(team):
    team("new", "tape/mine")
    assert team.run()["tape/mine"]["variants"]["fix"]["outcome"] == "ok"
    assert "exists already" in team("new", "tape/mine", status=2).stderr


def test_list_gives_the_promised_fields():
    listed = gradwatch_json("list", "tape", ROOT / "cases" / "data")
    assert {row["id"].partition("/")[0] for row in listed} == {"tape", "data"}
    assert all(set(row) >= {"id", "title", "kind", "upstream"} for row in listed)
