"""Scripts and notebooks as they are pasted, exported and damaged."""

import json

import pytest

from gradwatch.host.catalog import magics
from gradwatch.host.catalog.pasted import rejection
from gradwatch.host.catalog.plain_script import read_script
from gradwatch.host.errors import UsageError
from support import notebook


def read(team, text, name="main.py"):
    notices = []
    return read_script(team.write(name, text), notices.append), notices


def names_after(script):
    names = {}
    for cell in script.cells:
        exec(cell.source, names)
    return names


def test_a_timed_statement_runs(team):
    cells = "%time a = 1\nif a:\n    b = %time a + 1", "%%time\nc = 3\n%timeit -n 1 d = 4"
    names = names_after(read(team, notebook(*cells), "n.ipynb")[0])
    assert [names[name] for name in "abcd"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "cell",
    [
        "ls -la\n",
        "pip install x",
        "#@title Setup\n\n%%bash\ncd data\nunzip a.zip",
        "#@title Timed\n%%time\n  import os\n  x = 1",
        "\n  import os\n  if os:\n    !echo don't $stop\n  x = 1",
        ">>> x = 1\n>>> if x:\n...     y = 2",
        "found = !nvidia-smi\nassert ''.join(found) == ''",
        "len?\n?len\n!wget a \\\n  b\n%time !ls",
        "x = (7\n  % 4) \\\n  % 2\n!ls\nassert x == 1, 'why?'",
        "s = '''\n!kept\n'''\n!ls\nassert s.strip() == '!kept'",
        "run = [1]\nrun [0]",
    ],
)
def test_a_cell_that_ipython_runs_becomes_python_with_the_same_lines(team, cell):
    script, _ = read(team, notebook(cell), "n.ipynb")
    names_after(script)
    assert "%%bash" in cell or script.cells[0].source.count("\n") == cell.count("\n")


def test_a_cell_is_not_parsed_again_for_each_magic(team, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        magics, "rejection", lambda text: sizes.append(len(text)) or rejection(text)
    )
    cell = "".join(f"!echo {i}\nx{i} = {i}\n" for i in range(3000))
    script, notices = read(team, notebook(cell), "n.ipynb")
    assert names_after(script)["x2999"] == 2999 and len(notices) == 3000
    assert "n.ipynb#cell-1:5999: !echo 2999" in notices[-1]
    assert sum(sizes) < 10 * len(cell)


def test_a_cell_that_colab_commented_out_runs_with_a_notice(team):
    heading = "# Commented out IPython magic to ensure Python compatibility.\n"
    script, notices = read(team, f"{heading}# %%time\n# a = 1\n# \n# b = 2\n\n# c = 3\n")
    assert {"a", "b", "c"} & {*names_after(script)} == {"a", "b"}
    assert "main.py:2" in notices[0] and "Colab" in notices[0]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a = 1\nb = \u201cx\u201d", 2, "quotes"),
        (">>> a = 1", 1, ">>>"),
        ("```python\na = 1\n```", 1, "code fence"),
        ("Try this one:\n```\na = 1\n```", 1, "code fence"),
        ("a =\u00a01", 1, "space"),
        ("a = (", 1, "Mend it"),
        ("a = 1\0", 1, "null"),
        ('# /// script\n# requires-python = "3.8"\n# ///', 2, ">=3.8"),
        ("# /// script\n# ///\n\n# /// script\n# ///", 4, "second script block"),
        ('# /// script\n# dependencies = ["tensorflwo"]\n# ///', 2, "Did you mean 'tensorflow'"),
    ],
)
def test_a_mistake_is_the_files_and_no_releases(team, text, line, cause):
    with pytest.raises(UsageError, match=f"main.py:{line}: .*{cause}"):
        read(team, text)


def test_a_script_block_is_read_as_pep_723_says(team):
    text = (
        "# /// script\n# dependencies = ['keras-cv']\n# [tool.x]\n# y = '''\n# ///\n# '''\n# ///\n"
    )
    assert read(team, text)[0].dependencies == ("keras-cv",)
    script, notices = read(team, "# /// script\n# dependencies = ['x']\na = 1")
    assert script.dependencies == () and "never closed" in notices[0]


@pytest.mark.parametrize(
    "content",
    [
        [],
        None,
        {"nbformat": 4},
        {"nbformat": "4", "cells": 1},
        {"nbformat": 3, "worksheets": 1},
        json.loads(notebook(None)),
        json.loads(notebook([1])),
        json.loads(notebook()) | {"cells": [1]},
        json.loads(notebook()) | {"metadata": {"kernelspec": {"language": "R"}}},
    ],
)
def test_an_odd_notebook_gets_a_message(team, content):
    with pytest.raises(UsageError, match="notebook"):
        read(team, json.dumps(content), "n.ipynb")
