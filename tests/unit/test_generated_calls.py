"""How variations are generated and stored, and that one which was not run says nothing."""

import pytest
from msgspec.structs import replace

from gradwatch.host.catalog.apis.table import read_table
from gradwatch.host.errors import UsageError
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.results.sweep import store
from gradwatch.host.results.sweep.by_keras import state_in_reverse
from gradwatch.host.results.sweep.changes import api_changes
from gradwatch.host.results.sweep.encoding import encode, read_file
from gradwatch.host.results.sweep.history import item_histories
from gradwatch.host.results.sweep.records import ApiResult, Check, SweepDocument, call_result

API, LISTED, SCALAR, EMPTY = "tf.f", "x: real", "x: real()", "x: real(0, 3)"
CHECK = Check("reverse", "float32", "generic", "x")


def calls_of(folder, vary, entry):
    (folder / "ours.toml").write_text(f'vary = {vary}\n[tf]\nf = "{entry}"\n')
    return read_table(folder)[API]


def result(outcomes, modes=""):
    calls = {
        text: replace(
            call_result(["generic"], ["x"], {CHECK: seen}, {}), is_variation=text != LISTED
        )
        for text, seen in outcomes.items()
    }
    return ApiResult(calls, modes=modes)


def swept(outcomes, name="2.9", modes=""):
    return SweepDocument(2, EnvironmentInfo(name, "3", {}), {API: result(outcomes, modes)})


def test_a_table_that_asks_for_no_variation_has_none_and_keeps_its_bars(tmp_path):
    (call,) = calls_of(tmp_path, [], "x: real, k=1 | 2")
    assert call.text == "x: real, k=1 | 2"


def test_choices_are_taken_alone_and_in_pairs_but_not_all_at_once(tmp_path):
    entry = "x: real | real(), a=1 | 5 @ 'a wide window' -> f(x, b=... | True)"
    assert {call.text: call.varies for call in calls_of(tmp_path, ["choices"], entry)} == {
        "x: real, a=1 -> f(x)": "`x` of shape (3,) and `a=1`",
        "x: real(), a=1 -> f(x)": "a scalar `x`",
        "x: real, a=5 -> f(x)": "a wide window",
        "x: real, a=1 -> f(x, b=True)": "`b=True`",
        "x: real(), a=5 -> f(x)": "a scalar `x` and a wide window",
        "x: real(), a=1 -> f(x, b=True)": "a scalar `x` and `b=True`",
        "x: real, a=5 -> f(x, b=True)": "a wide window and `b=True`",
    }


def test_each_argument_is_broadcast_and_keeps_its_bounds(tmp_path):
    calls = {c.text: c for c in calls_of(tmp_path, ["shapes"], "x: real, y: real(low=1)")}
    assert {"x: real(2, 1), y: real(low=1)", "x: real(0, 3), y: real(0, 3, low=1)"} < {*calls}
    x, y = calls["x: real, y: real((), low=1)"].values()["generic"]
    assert (x.shape, y.shape) == ((3,), ()) and y > 1


def test_scales_stay_in_the_domain_and_are_exact_in_float32(tmp_path):
    _, call = calls_of(tmp_path, ["scales"], "x: positive, p: unit")
    points = call.values()
    assert {"tiny", "p=tiny", "x=huge"} < {*points}
    assert all((x > 0).all() and (p < 1).all() for x, p in points.values())
    assert all((x.astype("float32") == x).all() for x, _ in points.values())


@pytest.mark.parametrize(
    ("vary", "entry", "complaint"),
    [
        (["choices"], "x: real | reel", "Did you mean .?real"),
        (["choices"], "x: real | real(n)", "plain numbers"),
        (["choices"], "x: real, " + ", ".join(f"k{n}=1 | 2" for n in range(40)), "over 400 calls"),
        (["choices"], "x: real(1000, 1000)", "over 250000 values"),
        (["shapes"], "x: real(0)", "like real"),
        (["sizes"], "x: real", "sizes"),
    ],
)
def test_a_broken_variation_is_named_by_its_line(tmp_path, vary, entry, complaint):
    with pytest.raises(UsageError, match=rf"ours\.toml:\d: .*{complaint}"):
        calls_of(tmp_path, vary, entry)


def test_a_variation_that_one_side_did_not_run_is_no_change():
    lacking, failing = result({LISTED: "ok"}), result({LISTED: "ok", SCALAR: "nan"})
    assert api_changes(API, lacking, failing) == api_changes(API, failing, lacking) == []
    (change,) = api_changes(API, failing, result({LISTED: "ok", SCALAR: "ok"}))
    assert change.effect == "fixed"
    for api, baseline in (("ours.f", lacking), (API, ApiResult())):
        (change,) = api_changes(api, baseline, failing)
        assert change.is_failure


def test_a_release_that_did_not_run_a_variation_is_not_called_right_or_different():
    runs = [{LISTED: "ok", SCALAR: "ok"}, {LISTED: "ok"}, {LISTED: "ok", SCALAR: "nan"}]
    documents = [swept(outcomes, f"2.{minor}") for minor, outcomes in enumerate(runs)]
    (history,) = item_histories(API, documents)
    assert history.states == {"2.0": "right", "2.1": "not measured", "2.2": "fails"}
    assert len({state_in_reverse(API, document) for document in documents}) == 1


def test_accepting_some_calls_keeps_the_others_and_drops_what_the_table_lost(tmp_path):
    table = {API: calls_of(tmp_path, ["shapes"], LISTED)}

    def accepted(outcomes, modes=""):
        store.accept(tmp_path, swept(outcomes, modes=modes), table, is_whole=False)
        return store.read_sweep(tmp_path, "2.9").apis[API]

    store.write_sweep(tmp_path, swept({LISTED: "wrong", EMPTY: "ok", "x: gone": "nan"}))
    wanted = result({LISTED: "wrong", SCALAR: "nan", EMPTY: "ok"})
    assert accepted({SCALAR: "nan"}, "reverse graph") == wanted
    assert accepted({LISTED: "ok"}) == result({LISTED: "ok", SCALAR: "nan", EMPTY: "ok"})


def test_variations_alone_cannot_be_accepted_over_other_packages(tmp_path):
    table, run = {API: calls_of(tmp_path, ["shapes"], LISTED)}, swept({SCALAR: "ok"})
    store.write_sweep(tmp_path, swept({LISTED: "ok"}))
    run = replace(run, environment=EnvironmentInfo("2.9", "3", {"numpy": "9"}))
    with pytest.raises(UsageError, match="changed since its sweep"):
        store.accept(tmp_path, run, table, is_whole=False)


def test_equal_results_are_stored_once_and_only_then_is_the_format_new(tmp_path):
    document = swept({LISTED: "too close", SCALAR: "ok", EMPTY: "ok", "x: real(2)": "nan"})
    path = tmp_path / "2.9.json"
    path.write_bytes(encode(document))
    assert read_file(path) == document and path.read_text().count('"x","1.2.1.1"') == 1
    assert document.apis[API].calls[LISTED].outcomes() == {}
    assert encode(swept({LISTED: "ok"})).startswith(b'{"format":1,')
    path.write_bytes(encode(document).replace(b'"shared"', b'"lost"'))
    with pytest.raises(UsageError, match="lacks the shared result"):
        read_file(path)
