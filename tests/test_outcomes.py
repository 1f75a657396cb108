"""Every outcome and verdict, produced by real TensorFlow."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from gradwatch.host.results.records import VERDICTS
from gradwatch.shared.numeric.outcomes import OUTCOMES
from support import (
    FAST,
    LATEST,
    OLDEST,
    SAMPLES,
    SQUARE,
    UNWATCHED,
    gradwatch,
    gradwatch_json,
    python_of,
)

RAISES = """
import tensorflow as tf

def repro():
    return tf.reshape(tf.ones([3]), [2])
"""
REFUSAL = "raises InvalidArgumentError: Input to reshape is a tensor with 3 values"
ALTERNATING = """
import os
import tensorflow as tf

def repro():
    with open({counter!r}, "a") as counter:
        counter.write(".")
    return None if os.path.getsize({counter!r}) % 2 else tf.constant(1.0)
"""


@pytest.mark.parametrize("tf", [OLDEST, LATEST])
def test_every_outcome(tf):
    (document,) = gradwatch_json("run", SAMPLES / "every_outcome.py", "--tf", tf, "--no-cache")
    variants = document["cases"]["every_outcome"]["variants"]
    assert variants.pop("repro")["entries"] == {"other": "ok", "x": "none"}
    outcomes = {name: variant["outcome"] for name, variant in variants.items()}
    assert outcomes == {name: name.split("_")[1] for name in variants}
    assert {"none", *outcomes.values()} == set(OUTCOMES)
    assert variants["control_wrong"]["values"] == {"x": {"observed": "6.02", "expected": "6"}}
    assert variants["control_crash"]["detail"] == "killed by SIGSEGV"


@pytest.mark.parametrize("tf", [OLDEST, LATEST])
def test_every_verdict(team, tf):
    counter = team.write("counter", ".")
    team.case("flaky", ALTERNATING.format(counter=str(counter)))
    team.run("--accept", tf=tf)
    team.case("affected", UNWATCHED, 'symptoms = ["none"]')
    team.case("unaffected", SQUARE, 'symptoms = ["none"]')
    team.case("unaffected_refusal", RAISES, f'accepts = ["{REFUSAL}"]')
    team.case("unexplained", RAISES, 'symptoms = ["raises InvalidArgumentError: other words"]')
    team.case("unsupported", dependencies='"tensorflow>=99"')
    team.case("blocked", RAISES, f'blocked = [{{symptom = "{REFUSAL}", reason = "elsewhere"}}]')
    team.case("error", SQUARE.replace("6.0", "1 / 0"))
    results = team.run("--no-cache", "--junit", "junit.xml", "-j1", tf=tf, status=3)
    verdicts = {name: result["verdict"] for name, result in results.items()}
    assert verdicts == {name: name.split("_")[0] for name in results}
    assert set(verdicts.values()) == set(VERDICTS)
    suite = ElementTree.parse(team.root / "junit.xml").find("testsuite")
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("8213")


def test_a_wrong_expected_value_is_caught(team):
    team.case("square", SQUARE.replace("6.0", "6.1"))
    assert "x is 6, expected 6.1" in team("run", "--tf", FAST, status=1).stdout


def test_a_wrong_baseline_fails_until_it_is_accepted(team):
    team.case("lost", UNWATCHED, 'symptoms = ["none", "nan"]')
    team.run("--accept")
    baseline = team.results / f"{FAST}.json"
    recorded = baseline.read_text()
    baseline.write_text(recorded.replace('"none"', '"nan"'))
    printed = team("run", "--tf", FAST, status=1).stdout
    assert "baseline: nan (x)" in printed and "now:      none (x)" in printed
    team.run("--accept")
    assert baseline.read_text() == recorded


def test_accept_records_only_what_was_run(team):
    team.case("one")
    team.case("two")
    team.run("one", "--accept")
    team.run("two", "--accept")
    (team.root / "cases" / "one.py").unlink()
    team.case("broken", SQUARE.replace("6.0", "1 / 0"))

    def recorded():
        return list(json.loads((team.results / f"{FAST}.json").read_text())["cases"])

    team.run("--accept", status=3)
    assert recorded() == ["one", "two"]
    team.run("two", "--accept", "--forget")
    assert recorded() == ["two"]


def test_variants_share_nothing_and_fork_agrees_with_spawn(team):
    code = """
    import os
    import random

    import numpy as np
    import tensorflow as tf

    def repro():
        alone = not os.listdir(".") and not hasattr(tf, "touched")
        tf.touched = open("left-behind", "w")
        draws = [random.random(), np.random.rand(), float(tf.random.uniform([]))]
        return {"alone": alone, "draws": draws}

    def nonfix_again():
        return repro()

    def expected():
        return {"draws": [9, 9, 9]}
    """
    team.case("draws", code, 'symptoms = ["wrong"]')
    forked = team.run()["draws"]["variants"]
    assert forked["repro"]["entries"]["alone"] == "ok" and forked["repro"] == forked["nonfix_again"]
    assert team.run("--isolation", "spawn")["draws"]["variants"] == forked


def test_editing_one_case_reruns_only_that_case(team):
    unique = f"{SQUARE}# {team.root.stat().st_ctime_ns}\n"
    team.case("one", unique)
    team.case("two", unique)

    def cached(*options, **more):
        return [name for name, result in team.run(*options, **more).items() if "cached" in result]

    assert cached() == []
    assert cached() == ["one", "two"]
    team.case("two", unique + "# edited\n")
    assert cached() == ["one"]
    assert cached("--no-cache") == cached(env={"GRADWATCH_MEMORY_MIB": 4001}) == []
    assert "(2 cached)" in team("run", "--tf", FAST).stdout


def test_a_printed_script_runs_by_itself_on_tensorflow_1(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(gradwatch("show", "tape/concat_outside_tape", "--script", "--tf=1.10").stdout)
    python = python_of(OLDEST)
    assert subprocess.check_output([python, script], text=True) == "{'a': None, 'b': None}\n"


def test_a_new_case_runs_at_once(team):
    team("new", "tape/mine")
    assert team.run()["tape/mine"]["variants"]["fix"]["outcome"] == "ok"
    assert "exists already" in team("new", "tape/mine", status=2).stderr


@pytest.mark.parametrize("tf", [FAST, LATEST])
def test_values_in_any_container_are_judged(tf):
    """Each sample's docstring starts with the outcome that it must get."""
    samples = SAMPLES / "oracle"
    (document,) = gradwatch_json("run", samples, "--tf", tf, "--no-cache", status=3)
    results = {name.rpartition("/")[2]: result for name, result in document["cases"].items()}
    assert "return" in results.pop("expected_returns_nothing")["reason"]
    assert len(results) == 7
    for name, result in results.items():
        wanted = re.match(r'"""Wanted: (\w+)', (samples / f"{name}.py").read_text())[1]
        assert result["variants"]["repro"]["outcome"] == wanted, name
    assert list(results["one_member_zero"]["variants"]["repro"]["entries"]) == ["gradient"]
