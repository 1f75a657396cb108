"""Ranges, bisection and the results format, on generated input."""

import itertools

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import matrix_entries
from gradwatch.host.jobs.bisect.boundaries import Search
from gradwatch.host.project import SHIPPED_MATRIX
from gradwatch.host.results import store
from gradwatch.host.results.history import History
from gradwatch.host.results.records import (
    OUTCOMES,
    CaseResult,
    Document,
    EnvironmentInfo,
    ObservedAndExpected,
    RecordedError,
    VariantResult,
)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
MATRIX = load_matrix(SHIPPED_MATRIX)
VERDICT_OF = {"x": "affected", ".": "unaffected", "-": "unsupported", "b": "blocked"}


def history_of(marks):
    documents = [
        Document(
            1, EnvironmentInfo(f"2.{minor}", "3.11", {}), {"c": CaseResult(VERDICT_OF[mark], {})}
        )
        for minor, mark in enumerate(marks)
    ]
    return History("c", documents)


@seeded
@given(st.text("x.-b", min_size=1, max_size=30))
def test_ranges_cover_exactly_the_affected_releases(marks):
    history, measured = history_of(marks), marks.replace("-", "").replace("b", "")
    covered = [point.environment.name for span in history.affected for point in span.points]
    assert covered == [f"2.{minor}" for minor, mark in enumerate(marks) if mark == "x"]
    assert len(history.affected) == len(measured.replace(".", " ").split())
    directions = [transition.direction for transition in history.transitions]
    assert directions.count("fixed") == measured.count("x.")
    assert directions.count("regressed") == measured.count(".x")


@seeded
@given(st.lists(st.integers(0, len(MATRIX.names) - 1), min_size=2, max_size=2).map(sorted))
def test_a_range_of_releases_is_a_slice_of_the_matrix(ends):
    low, high = ends
    entries = matrix_entries(f"{MATRIX.names[low]}..{MATRIX.names[high]}", MATRIX)
    assert entries == list(MATRIX.entries[low : high + 1])


@seeded
@given(st.lists(st.integers(0, 5), max_size=60).map(sorted), st.sets(st.integers(0, 59)))
def test_bisection_finds_every_change_and_steps_around_broken_builds(symptoms, broken):
    asked = []

    def observe(index):
        asked.append(index)
        return None if index in broken else symptoms[index]

    usable = [index for index in range(len(symptoms)) if index not in broken]
    changes = [(a, b) for a, b in itertools.pairwise(usable) if symptoms[a] != symptoms[b]]
    assert Search(range(len(symptoms)), observe).boundaries() == changes
    assert len(asked) == len(set(asked))
    assert len(set(asked) - broken) <= 2 + 12 * len(changes)


def test_sampling_finds_a_bug_that_came_and_went():
    assert Search("....xxx....", str).boundaries(samples=3) == [(3, 4), (6, 7)]


names, outcomes = st.text(max_size=8), st.sampled_from(OUTCOMES)
variants = st.builds(
    VariantResult,
    outcome=outcomes,
    entries=st.dictionaries(names, outcomes, max_size=2),
    error=st.none() | st.builds(RecordedError, names, st.text()),
    values=st.dictionaries(
        names, st.builds(ObservedAndExpected, names, st.none() | names), max_size=2
    ),
)
results = st.builds(
    CaseResult,
    st.sampled_from(list(VERDICT_OF.values())),
    st.dictionaries(names, variants, max_size=2),
)


@seeded
@given(st.dictionaries(names, results, max_size=3))
def test_results_survive_a_round_trip_in_any_order(cases):
    environment = EnvironmentInfo("2.15", "3.11.9", {"tensorflow": "2.15.1"})
    document = Document(1, environment, cases)
    assert msgspec.json.decode(store.encode(document), type=Document) == document
    assert store.encode(Document(1, environment, dict(reversed(cases.items())))) == store.encode(
        document
    )
