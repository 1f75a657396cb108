"""What a headline may say, on literal results."""

import dataclasses
import datetime
from pathlib import Path

from gradwatch.host.catalog.case import Case, Variant
from gradwatch.host.report.headlines import headline, transition_label
from gradwatch.host.report.markdown import markdown_pages
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.case_history import CaseHistory, upstream_lists
from gradwatch.host.results.records import CaseResult, Document, EnvironmentInfo, VariantResult
from gradwatch.host.results.store import RecordSet
from gradwatch.host.results.sweep.records import ApiResult, Check, SweepDocument, call_result
from gradwatch.host.results.upstream import ReportState

OK, NAN = VariantResult("ok"), VariantResult("nan")
RESULTS = {
    "x": CaseResult("affected", {"repro": NAN, "repro_adam": NAN}),
    "n": CaseResult("affected", {"repro": OK, "repro_adam": NAN}),
    ".": CaseResult("unaffected", {"repro": OK, "repro_adam": OK}),
    "-": CaseResult("unsupported", {}),
}
CASE = Case(
    "a/b", Path("b.py"), "import tensorflow", "Title", "", (Variant("repro", "repro", "", "", 1),)
)


def documents(marks, profile=None):
    for minor, mark in enumerate(marks):
        packages = {"tensorflow": f"2.{minor}.0", "tensorflow-probability": f"0.{minor}"}
        name = f"2.{minor}+{profile}" if profile else f"2.{minor}"
        yield Document(1, EnvironmentInfo(name, "3", packages, profile), {CASE.id: RESULTS[mark]})


def history(marks, others=(), sweeps=(), states=(), **fields):
    results = RecordSet.of([*documents(marks), *others])
    archive = Archive(results, RecordSet.of(sweeps), lambda: dict(states))
    return CaseHistory(dataclasses.replace(CASE, **fields), archive)


def test_fixed_is_said_when_all_is_well_on_the_latest():
    assert headline(history(".x.")) == "affected 2.1; regressed in 2.1; fixed in 2.2"
    assert headline(history("x-.")).endswith("fixed between 2.0 and 2.2")


def test_ranges_read_as_people_say_them():
    assert (
        headline(history("xx.-xx"))
        == "affected 2.0 or earlier to 2.1, 2.4 to 2.5; regressed between 2.2 and 2.4"
    )
    info = EnvironmentInfo("nightly", "3", {"tensorflow": "2.2.0.dev1"})
    nightly = Document(1, info, {CASE.id: RESULTS["."]})
    assert headline(history("-x", [nightly])) == "affected 2.1; fixed in nightly, not yet released"


def test_fixed_is_not_said_where_something_takes_over():
    bounded = headline(history("x.-", continues_in="a/c"))
    assert bounded.endswith("not seen from 2.1; not measured after 2.1; continues in a/c")
    assert headline(history("xnn")).endswith("narrowed in 2.1 to repro_adam")
    assert "fixed" not in headline(history("x.x"))


def test_fixed_is_not_said_of_an_api_that_the_sweep_faults():
    call = call_result(
        ["generic"], ["x"], {Check("second", "float64", "generic", "x"): "wrong"}, {}
    )
    sweep = SweepDocument(1, EnvironmentInfo("2.1", "3", {}), {"tf.f": ApiResult({"x": call})})
    told = history("x.", sweeps=[sweep], apis=("tf.f",))
    assert not told.is_fixed and "fixed" not in headline(told) + transition_label(
        told, told.transitions[0]
    )
    assert "the sweep finds `tf.f` wrong (second) on 2.1" in headline(told)


def test_a_change_by_design_is_no_regression_and_names_only_what_the_case_uses():
    told = history(".x", kind="removed")
    assert transition_label(told, told.transitions[0]) == "changed on purpose in 2.1"
    assert headline(history(".x", kind="pitfall")) == "affected 2.1; arose in 2.1"
    told = history(".x", source="import tensorflow_probability")
    assert transition_label(told, told.transitions[0]) == "regressed in 2.1 (TFP 0.0 to 0.1)"


def test_a_profile_is_named_where_it_changes_the_verdict():
    told = history("xxx", documents("-x.", "onednn"))
    assert headline(told).endswith("; with onednn, unaffected on 2.2")


def test_reports_that_disagree_with_the_latest_release_are_listed():
    states = {name: ReportState(name, datetime.date(2026, 1, 1)) for name in ("open", "closed")}
    histories = [
        history(marks, states=states, upstream=tuple(states)) for marks in ("xx", "x.", "x-")
    ]
    assert list(upstream_lists(histories).values()) == [
        [(histories[0], ["closed"])],
        [(histories[1], ["open"])],
    ]


def test_no_page_of_a_long_report_passes_what_github_renders(tmp_path):
    cases = [dataclasses.replace(CASE, id=f"a/{n}", title="word " * 250) for n in range(500)]
    pages = markdown_pages(cases, Archive(RecordSet.of(documents("x"))), tmp_path / "README.md")
    assert len(pages) == 3 and all(len(text.encode()) < 500 * 1024 for text in pages.values())
    assert "(README-2.md#a-499)" in pages[tmp_path / "README.md"]
    assert 'name="a-499"' in pages[tmp_path / "README-2.md"]
