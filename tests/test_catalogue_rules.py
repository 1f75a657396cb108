"""Each silent case has a rule that fires on its repros, and no rule fires on a fix or a control.

Which variants run where is read from the records, so a new case is covered with no edit here.
"""

import contextlib
import dataclasses
import json

import pytest

from gradwatch.host.catalog.case import Variant
from gradwatch.host.envs.selection import Where, select_environments
from gradwatch.host.project import shipped_project
from gradwatch.host.results.archive import Archive
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.target import Target
from gradwatch.host.runner.worker import Worker
from gradwatch.shared.numeric.outcomes import SILENT
from support import LATEST

UNDER_WATCH = """
def repro(variant={variant}):
    import json
    import gradwatch

    with gradwatch.watch(quiet=True) as watching:
        variant()
    report = watching.report()
    named = [each for each in report.remarked if each.case]
    with open({log!r}, "w") as log:
        json.dump([each._asdict() for each in [*report.findings, *named]], log)
    return True
"""
ARCHIVE = Archive.of(shipped_project())
# The environments that other tests build come first, and the rest are tried newest first.
RECORDS = sorted(
    (
        document
        for document in reversed([*ARCHIVE.pairs, *ARCHIVE.documents])
        if document.name != "nightly"
        and document.environment.version("tensorflow").release[:2] >= (2, 15)
    ),
    key=lambda document: (
        document.name != LATEST,
        document.name != "2.15",
        not document.name.startswith("2.16"),
    ),
)


def variants_with(outcomes, roles, case, document):
    results = document.cases[case.id].variants
    chosen = (each.name for each in case.variants if each.role in roles and each.name in results)
    return [name for name in chosen if results[name].outcome in outcomes]


def silent_repros(case):
    """Each repro that is silent anywhere, with the first environment on which it is.

    A case that owns findings of the sweep must also be named where its gradient is None or NaN.
    """
    found, outcomes = {}, (*SILENT, "none", "nan") if case.owns else SILENT
    for document in RECORDS:
        if document.cases[case.id].verdict == "affected":
            for name in variants_with(outcomes, ["repro"], case, document):
                found.setdefault(name, document)
    return found


SILENT_CASES = {case.id: repros for case in ARCHIVE.cases if (repros := silent_repros(case))}


def parameters(runs):
    """Runs on one environment stay together, so that its probe imports TensorFlow once."""
    return [
        pytest.param(
            document.name,
            case,
            variant,
            id=f"{document.name}-{case.id}-{variant}",
            marks=[] if document.name in (LATEST, "2.15") else [pytest.mark.thorough],
        )
        for document, case, variant in sorted(runs, key=lambda run: run[0].name)
    ]


def faulty_runs():
    for case in ARCHIVE.cases:
        if not case.no_rule:
            for variant, document in SILENT_CASES.get(case.id, {}).items():
                yield document, case, variant


def healthy_runs():
    """A silent case's fixes run where its repro does, and any other case's on the latest."""
    for case in ARCHIVE.cases:
        document = next(iter(SILENT_CASES.get(case.id, {}).values()), RECORDS[0])
        for variant in variants_with(["ok"], ["fix", "control"], case, document):
            yield document, case, variant


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """Return a function that gives a variant's findings, and its remarks that name a case."""
    log, workers = tmp_path_factory.mktemp("watched") / "log.json", {}

    def run(environment, case, variant):
        if environment not in workers:
            stack.close()
            workers.clear()
            (chosen,) = select_environments(shipped_project(), Where(environment), print)
            target = stack.enter_context(
                contextlib.closing(Target(chosen, Options(use_cache=False), print))
            )
            workers[environment] = stack.enter_context(contextlib.closing(Worker(target)))
        log.unlink(missing_ok=True)
        source = case.source + UNDER_WATCH.format(variant=variant, log=str(log))
        only = Variant("repro", "repro", "", "", 1)
        result = workers[environment].run(
            dataclasses.replace(case, source=source, variants=(only,)), None
        )
        assert log.exists(), result.variants.get(only.name) or result.reason
        return [each for each in json.loads(log.read_text()) if each["cause"] != "cannot_tell"]

    with contextlib.ExitStack() as stack:
        yield run


@pytest.mark.parametrize(("environment", "case", "variant"), parameters(faulty_runs()))
def test_a_rule_names_the_case_at_a_line_of_it(watched, environment, case, variant):
    found = watched(environment, case, variant)
    named = [each for each in found if each["case"] == case.id]
    assert named, found
    assert all(each["file"] == str(case.path) and each["line"] for each in named), named


@pytest.mark.parametrize(("environment", "case", "variant"), parameters(healthy_runs()))
def test_no_rule_fires(watched, environment, case, variant):
    assert watched(environment, case, variant) == []


@pytest.mark.parametrize(
    ("environment", "case_id"),
    [
        pytest.param("2.1", "ops/raw_diag_ignores_offset", marks=pytest.mark.thorough),
        ("2.2", "ops/atan2_broadcast"),
        ("2.2", "ops/inverse_adjoint"),
        ("2.2", "tfp/log_add_exp_equal_inputs"),
        ("2.2", "tfp/negative_binomial_cdf_count"),
        ("2.2", "tfp/student_t_cdf_at_loc"),
    ],
)
def test_a_rule_names_a_case_that_only_old_releases_have(watched, environment, case_id):
    (case,) = (each for each in ARCHIVE.cases if each.id == case_id)
    assert [each["case"] for each in watched(environment, case, "repro")] == [case_id]
    assert watched(environment, case, "fix") == []


def test_few_silent_cases_go_without_a_rule():
    excused = [case.id for case in ARCHIVE.cases if case.no_rule]
    assert set(excused) <= SILENT_CASES.keys()
    assert len(excused) <= len(SILENT_CASES) / 10, excused
