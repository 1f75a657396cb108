"""The table of APIs: how entries are read and found, and what a broken one is told."""

import pytest

from gradwatch.host.catalog.apis.points import points_of
from gradwatch.host.catalog.apis.table import read_table, select_apis
from gradwatch.host.errors import UsageError
from gradwatch.host.jobs.sweep import Apis
from gradwatch.host.project import find_project

NAMES = ["tf.math.sin", "tf.math.sinh", "tf.linalg.det", "keras.ops.sin"]
ALIASES = {"tf.math.sin": ["tf.sin"]}


def table_of(folder, text):
    (folder / "ours.toml").write_text(f"# Ours\n[ours]\n{text}\n")
    return read_table(folder)


def test_a_family_is_an_entry_for_each_name_and_call(tmp_path):
    table = table_of(tmp_path, '"f g_{a,b}" = ["x: real", "x: real(2, 3), axis=1"]')
    assert {api: len(calls) for api, calls in table.items()} == dict.fromkeys(
        ["ours.f", "ours.g_a", "ours.g_b"], 2
    )
    assert table["ours.f"][1].code.body == ("return ours.f(x, axis=1)",)


def test_points_stay_inside_the_domain(tmp_path):
    (call,) = table_of(tmp_path, 'f = "x: positive, y: real"')["ours.f"]
    points = points_of(call.signature.domains, call.points)
    assert {"generic", "one", "equal", "ties", "large", "x=1"} <= {*points}
    assert all((x.real > 0).all() for x, _ in points.values())


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ('f = "x: reel"', "Did you mean .?real"),
        ('f = "x"', "needs a domain or a value"),
        ('f = "x: real(2,"', "Write a call like"),
        ('f = "x: real, mode=SAME"', "Quote it"),
        ('f = "x: real(1000, 1000)"', "over 512 values"),
        ('f = {calls = "x: real", dtypes = ["float"]}', "unknown dtype"),
        ('f = {calls = "x: real", point = {}}', "point"),
        ('f = {calls = "x: real", points = {p = {y = 1}}}', "which the call lacks"),
        ('f = ["x: real", "x:  real"]', "listed twice"),
        ('f = {call = "x: real"}', "Did you mean .?calls"),
        ("f = {}", "calls"),
        pytest.param(f'"f{"{a,b}" * 24}" = "x: real"', "limit of 1,000 names", id="braces"),
        pytest.param(f"[{'a.' * 400_000}a]", "limit of 50 levels", id="deep section"),
        pytest.param(f'f = "x: real -> {"-" * 100_000}x"', "too deep", id="deep call"),
    ],
)
def test_a_broken_entry_is_named_by_its_line(tmp_path, entry, complaint):
    with pytest.raises(UsageError, match=rf"ours\.toml:3: .*{complaint}"):
        table_of(tmp_path, entry)


@pytest.mark.parametrize("depth", [60, 5000])
def test_values_that_are_nested_too_deep_are_refused(tmp_path, depth):
    with pytest.raises(UsageError, match="limit of 50 levels"):
        table_of(tmp_path, f"f = {'[' * depth}{']' * depth}")


def test_many_keys_cannot_add_up_past_the_limit(tmp_path):
    with pytest.raises(UsageError, match="limit of 20,000 calls"):
        table_of(tmp_path, "\n".join(f'"f{n}{"{a,b}" * 9}" = "x: real"' for n in range(5000)))


def test_a_method_may_be_named_like_a_key(tmp_path):
    assert [*table_of(tmp_path, '[ours.Layer]\ncall = "x: real"')] == ["ours.Layer.call"]


@pytest.mark.parametrize("name", ["o.TOML", "o.toml.txt", "sub/o.toml", "o.tml", "empty.toml"])
def test_a_misnamed_or_empty_table_does_not_select_the_shipped_one(team, name):
    team.write(f"sweep/{name}", "" if name == "empty.toml" else '[o]\nf = "x: real"')
    apis = Apis(find_project(team.root))
    with pytest.raises(UsageError, match=r"is not read|no \.toml file with an entry"):
        apis.select([])
    assert apis.select(["tf.math.sin"]) == ["tf.math.sin"]


def test_a_configured_folder_must_exist(team):
    team.configure('sweep = "tabels"')
    with pytest.raises(UsageError, match="tabels has no"):
        Apis(find_project(team.root)).select([])


@pytest.mark.parametrize(
    ("selector", "wanted"),
    [
        ("tf.math.sin", ["tf.math.sin"]),
        ("tf.sin", ["tf.math.sin"]),
        ("tensorflow.math.sin()", ["tf.math.sin"]),
        ("tf.math", ["tf.math.sin", "tf.math.sinh"]),
        ("tf.keras.ops.", ["keras.ops.sin"]),
    ],
)
def test_names_aliases_and_prefixes(selector, wanted):
    assert select_apis(NAMES, ALIASES, [selector]) == wanted


@pytest.mark.parametrize("selector", ["tf.linalg.dte", "det"])
def test_an_unknown_api_is_told_the_nearest(selector):
    with pytest.raises(UsageError, match=r"Did you mean .?tf\.linalg\.det"):
        select_apis(NAMES, ALIASES, [selector])
