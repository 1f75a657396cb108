"""Which record serves an environment, and what is said of Keras, on literal results."""

import dataclasses
from pathlib import Path

import pytest

from gradwatch.host.catalog.case import Case, Variant
from gradwatch.host.report.headlines import headline
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.case_history import CaseHistory
from gradwatch.host.results.records import CaseResult, Document, EnvironmentInfo, VariantResult
from gradwatch.host.results.store import RecordSet
from gradwatch.host.results.sweep.by_keras import keras_faults
from gradwatch.host.results.sweep.records import ApiResult, Check, SweepDocument, call_result

RESULTS = {
    "x": CaseResult("affected", {"repro": VariantResult("nan")}),
    ".": CaseResult("unaffected", {"repro": VariantResult("ok")}),
    "b": CaseResult("blocked", {"repro": VariantResult("crash")}),
    "-": CaseResult("unsupported", {}),
}
CASE = Case("a/b", Path("b.py"), "tf.keras", "Title", "", (Variant("repro", "repro", "", "", 1),))
# TensorFlow 2.16 with each Keras, and 2.18 with two. TensorFlow 2.18 accepts Keras from 3.5.
PAIRS = {
    "2.16": "3.4.1",
    "2.16+keras==3.5.0": "3.5.0",
    "2.16+keras==3.6.0": "3.6.0",
    "2.16+keras==3.7.0": "3.7.0",
    "2.18": "3.6.0",
    "2.18+keras==3.7.0": "3.7.0",
}


def installed(tensorflow, keras, profile=None, name="local"):
    return EnvironmentInfo(name, "3", {"tensorflow": tensorflow, "keras": keras}, profile)


def recorded(name, profile=None):
    full = f"{name}+{profile}" if profile else name
    return installed(f"{name[:4]}.0", PAIRS[name], profile, full)


def archive(marks, **profiles):
    """`marks` has one for each of PAIRS, and a profile's mark is on 2.18."""
    rows = [
        (recorded(name), mark) for name, mark in zip(PAIRS, marks.replace(" ", ""), strict=True)
    ]
    rows += [(recorded("2.18", name.replace("_", "-")), mark) for name, mark in profiles.items()]
    return Archive(RecordSet.of(Document(1, info, {CASE.id: RESULTS[m]}) for info, m in rows))


def answer(records, *versions, case=CASE):
    found = records.case_for(installed(*versions), case)
    return found and (found.result.verdict, found.inferred_from)


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ("xx.. ..", ("affected", "2.16+keras==3.5.0")),
        ("xxxx ..", ("unaffected", "2.18+keras==3.7.0")),
        ("--.. ..", ("unsupported", "2.16+keras==3.5.0")),
        # Both libraries matter.
        ("xxx. ..", None),
        # Nothing shows what Keras 3.5 does, or that TensorFlow 2.18 is like another.
        (".b.. ..", None),
        ("xx.. bb", None),
    ],
)
def test_a_verdict_is_inferred_only_where_one_library_decides(marks, expected):
    assert answer(archive(marks), "2.18.0", "3.5.0") == expected


def test_nothing_is_inferred_beyond_the_records_or_for_a_pair_that_pip_refuses():
    records = archive("xxxx xx")
    assert answer(records, "2.18.0", "3.6.0") == ("affected", None)
    assert answer(records, "2.18.1", "3.6.2") == ("affected", "2.18")
    for versions, library in [
        (("2.18.0", "3.8.0"), "Keras 3.8.0"),
        (("2.18.0", "3.4.1"), "Keras 3.4.1"),
        (("2.19.0", "3.7.0"), "TensorFlow 2.19.0"),
    ]:
        assert answer(records, *versions) is None
        assert f"nothing is recorded for {library}" in records.gap_for(installed(*versions))
    assert records.gap_for(installed("2.18.1", "3.5.0")) is None
    without_keras = dataclasses.replace(CASE, source="tf.sqrt")
    assert answer(records, "2.18.0", "3.8.0", case=without_keras) == ("affected", "2.18")


def test_a_profile_is_honoured_with_any_keras():
    records = archive("xx.. ..", legacy_keras=".", onednn="x")
    assert answer(records, "2.18.0", "3.5.0", "legacy-keras")[0] == "unaffected"
    assert answer(records, "2.18.0", "3.7.0", "onednn") == ("affected", "2.18+onednn")
    assert answer(records, "2.18.0", "3.5.0", "onednn") is None
    # Legacy Keras changes tf.keras, and not the package that `import keras` finds.
    importing = dataclasses.replace(CASE, imports=frozenset({"keras"}))
    assert answer(records, "2.18.0", "3.5.0", "legacy-keras", case=importing)[0] == "affected"
    assert "with gpu" in records.gap_for(installed("2.18.0", "3.6.0", "onednn+gpu"))


@pytest.mark.parametrize(
    ("marks", "words", "advice"),
    [
        (
            "xx.. ..",
            "affected Keras 3.4 to 3.5, with any TensorFlow; fixed in Keras 3.6",
            "Upgrading Keras alone cures it: install `keras>=3.6`.",
        ),
        (
            "..xx xx",
            "affected Keras 3.6 to 3.7, with any TensorFlow; regressed in Keras 3.6",
            "Pinning Keras alone avoids it: install `keras==3.5.*`, which TensorFlow accepts up to "
            "2.19.",
        ),
        ("xxxx ..", "affected 2.16 or earlier; fixed in 2.18", None),
        (
            "xx.. x.",
            "affected 2.16 or earlier to 2.18; with Keras 3.6 to 3.7, unaffected on 2.16; "
            "with Keras 3.7, unaffected on 2.18",
            None,
        ),
    ],
)
def test_a_headline_names_the_library_that_decides(marks, words, advice):
    history = CaseHistory(CASE, archive(marks))
    assert (headline(history), history.keras_advice) == (words, advice)


def test_the_sweep_is_matched_on_each_apis_own_library():
    def swept(name, outcome):
        modes = ["reverse"] if "+" in name else ["reverse", "xla"]
        checks = {Check(mode, "float32", "generic", "x"): outcome for mode in modes}
        result = ApiResult({"x": call_result(["generic"], ["x"], checks, {})}, (), " ".join(modes))
        names = ["keras.ops.f"] if "+" in name else ["keras.ops.f", "tf.f"]
        return SweepDocument(1, recorded(name), dict.fromkeys(names, result))

    sweeps = RecordSet.of(map(swept, PAIRS, ["nan", "nan", "ok", "ok", "ok", "ok"]))
    records = Archive(RecordSet.of(()), sweeps)
    apis = records.sweep_for(installed("2.18.1", "3.5.0")).apis
    assert apis["keras.ops.f"].is_faulty and not apis["tf.f"].is_faulty
    assert apis["keras.ops.f"].mode_names == ["reverse"] != apis["tf.f"].mode_names
    for versions in (("2.18.1", "3.9.0"), ("2.18.0", "3.6.0", "legacy-keras")):
        assert list(records.sweep_for(installed(*versions)).apis) == ["tf.f"]
    (fault,) = keras_faults("keras.ops.f", sweeps.with_keras_3)
    assert fault.summary == "fails on Keras 3.4, 3.5; right on Keras 3.6, 3.7; with any TensorFlow"
