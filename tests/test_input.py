"""Files as people save them, and the errors for their mistakes."""

import codecs
import dataclasses
import os

import pytest

from gradwatch.host.catalog.reader import read_case
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import matrix_entries
from gradwatch.host.project import SHIPPED_MATRIX
from support import FAST, SQUARE, case_text, gradwatch

CASE = case_text(f'"""Dérivée à zéro."""\n{SQUARE}', 'kind = "bug"')
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf16": lambda text: text.encode("utf-16"),
    "latin1": lambda text: f"# -*- coding: latin-1 -*-\n{text}".encode("latin-1"),
}
ENTRY = """
[[environment]]
name = 2.10
python = 3.10
date = 2022-12-16
packages = ["tensorflow-cpu==2.10.1"]
"""


def test_a_case_runs_alike_however_it_was_saved(team):
    team.write("cases/plain.py", CASE)
    for name, save in SAVED.items():
        team.write(f"cases/{name} é.py", save(CASE))
    team.write("pyproject.toml", SAVED["bom"]("[tool.gradwatch]\r\n"))
    assert {row["title"] for row in team.json("list")} == {"Dérivée à zéro."}
    results = team.run("--no-cache")
    assert len(results) == 5 and all(result == results["plain"] for result in results.values())


def test_a_script_runs_alike_however_it_was_saved(team):
    for save in SAVED.values():
        team.write("my script.py", save("print(ascii('é'), len('''\n'''))\n"))
        assert team.json("try", "my script.py", "--tf", FAST)["runs"][0]["output"] == "'\\xe9' 1\n"


@pytest.mark.parametrize("how", ["crlf", "bom", "utf16"])
def test_an_unquoted_2_10_stays_2_10(team, how):
    (entry,) = load_matrix(team.write("matrix.toml", SAVED[how](ENTRY))).entries
    assert (entry.name, entry.python) == ("2.10", "3.10")


@pytest.mark.parametrize(
    "tf", ["v2.10, 2.15.x", " 2.10 ,2.15,", "2.10.1,TF 2.15", "2.10,2.15..2.15"]
)
def test_spellings_of_releases(tf):
    names = [entry.name for entry in matrix_entries(tf, load_matrix(SHIPPED_MATRIX))]
    assert names == ["2.10", "2.15"]


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        (case_text(SQUARE, 'symtoms = ["none"]'), 4, "Did you mean 'symptoms'?"),
        (case_text(SQUARE, 'symptoms = ["None"]'), 4, "Did you mean 'none'?"),
        (case_text(SQUARE, 'kind = "pitfal"'), 4, "Did you mean 'pitfall'?"),
        (case_text(SQUARE, "requires = {repor = []}"), 4, "Did you mean 'repro'?"),
        (case_text(SQUARE, 'timeout = "soon"'), 4, "'timeout'"),
        (case_text(SQUARE, "kind = bug"), 4, "invalid TOML"),
        (case_text(SQUARE, dependencies='"tensorflow=2"'), 2, "is no requirement"),
        (SQUARE.replace("repro", "repor"), 4, "Did you mean 'repro'?"),
        (SQUARE.replace("expected", "expectd"), 10, "Did you mean 'expected'?"),
        (SQUARE + "def fixx_it(): pass", 12, "Did you mean 'fix_it'?"),
        (SQUARE + "def (", 12, "not valid Python"),
        ("# /// script\n# dependencies = []\n" + SQUARE, 1, "never closed"),
        (b"\n# caf\xe9\n", 2, "Save the file as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_mistake_in_a_case_gets_its_line_and_advice(team, text, line, advice):
    path = team.write("cases/mine.py", text)
    error = team("list", status=2).stderr
    assert f"{path}:{line}: " in error and advice in error


def test_a_mistake_in_the_settings_or_the_matrix_gets_its_line(team):
    team.configure('\nmatrx = "matrix.toml"')
    assert "pyproject.toml:3: unknown key 'matrx'. Did you mean" in team("list", status=2).stderr
    team.configure('matrix = "matrix.toml"')
    team.write("matrix.toml", ENTRY + ENTRY.replace("python", "pyton"))
    assert "matrix.toml:10: unknown key 'pyton'." in team("env", "list", status=2).stderr
    for number, advice in (("2", "Upgrade it."), ('"1"', "with no quotes")):
        team.write("matrix.toml", f"format = {number}\n{ENTRY}")
        assert advice in team("env", "list", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["show", "tape/concat_outside_tap"], "Did you mean 'tape/concat_outside_tape'?"),
        (["run", "numpy_detour"], "Did you mean 'tape/numpy_detour'?"),
        (["run", "--tf", "2.15..2.8"], "runs backwards"),
        (["run", "--tf", "2.99"], "The matrix has no environment"),
        (["run", "--python", "nowhere"], "There is no Python"),
        (["run", "--with", "keras=2"], "is no requirement"),
        (["diff", "2.15", "README.md"], "is not a results file"),
        (["new", "../outside"], "is no case id"),
        (["serach"], "Did you mean 'search'?"),
    ],
)
def test_a_bad_argument_gets_advice(arguments, advice):
    assert advice in gradwatch(*arguments, status=2).stderr


def test_oversized_input_is_refused(team):
    team.write("cases/big.py", SQUARE + "#" * 2**20)
    assert "limit of 1 MiB" in team("list", status=2).stderr
    with team.write("big.ipynb", "").open("w") as notebook:
        notebook.truncate(2**33)
    assert "limit of 64 MiB" in team("try", "big.ipynb", status=2).stderr


def test_reading_a_case_does_not_run_it(team):
    path = team.write("cases/mine.py", "raise SystemExit\n" + SQUARE)
    assert dataclasses.astuple(read_case(path, "mine").variants[0])[:2] == ("repro", "repro")


def test_output_goes_through_a_link_or_a_pipe_without_replacing_it(hostile, tmp_path):
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to("report.md")
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for output in (link, pipe):
            hostile("report", "--output", output)
        assert b"odd/text" in reader.read() and pipe.is_fifo()
    assert "odd/text" in (tmp_path / "report.md").read_text() and link.is_symlink()
