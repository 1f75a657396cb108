"""The parts of `compare` that need no TensorFlow."""

import sys

import numpy as np
import pytest

from gradwatch.host.envs.selection import Where
from gradwatch.host.errors import UsageError
from gradwatch.host.jobs.compare.sides import choose_sides
from gradwatch.host.project import shipped_project
from gradwatch.shared.numeric.agreement import gap_between


def sides(tf=None, pythons=(), profiles=(), wanted=2):
    chosen = choose_sides(shipped_project(), Where(tf, profiles=profiles), pythons, wanted, print)
    return [side.name.replace("+linux-aarch64", "").replace("+macos-arm64", "") for side in chosen]


def test_what_names_the_two_sides():
    assert sides("2.15,2.15") == ["2.15", "2.15"]
    assert sides("2.15", [sys.executable]) == ["local", "2.15"]
    assert sides(None, [sys.executable] * 2) == ["local-1", "local-2"]
    assert sides("2.22", profiles=["default,onednn"]) == ["2.22", "2.22+onednn"]
    assert sides("2.15,2.22", profiles=["legacy-keras"]) == ["2.15", "2.22+legacy-keras"]


@pytest.mark.parametrize(("tf", "wanted"), [("2.15", 2), ("2.14..2.16", 2), ("2.15,2.16", 1)])
def test_a_wrong_number_of_sides_is_named(tf, wanted):
    with pytest.raises(UsageError, match="named"):
        sides(tf, wanted=wanted)


def test_a_fault_in_the_last_entry_of_a_large_array_is_seen():
    one = np.ones(10**6, "float32")
    other = one.copy()
    assert gap_between(one, other).is_within(1e-6)
    other[-1] = 1.01
    assert not gap_between(one, other).is_within(1e-3)


def test_a_nan_agrees_only_with_one_in_its_place():
    nan = np.array([np.nan, 1.0])
    assert gap_between(nan, nan).is_within(0)
    assert not gap_between(nan, np.ones(2)).is_within(1e9)


def test_an_update_is_judged_by_its_own_size_beyond_the_weights_rounding():
    start, epsilon = np.full(3, 100, "float32"), 2.0**-23
    step = start + np.float32(1e-2)
    assert gap_between(step, np.nextafter(step, 200), start, epsilon).is_within(1e-4)
    assert not gap_between(step, start + np.float32(2e-2), start, epsilon).is_within(1e-2)
