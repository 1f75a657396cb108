"""`try` and `why` on scripts and notebooks as their users wrote them."""

import json

from gradwatch.catalog.plain_script import read_script
from support import FAST, LATEST, OLDEST, python_of

CONCAT = """\
import tensorflow as tf

w1, w2 = tf.Variable([1.0]), tf.Variable([2.0])
joined = tf.concat([w1, w2], 0)
optimizer = tf.keras.optimizers.SGD()
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(joined**2)
optimizer.apply_gradients(zip(tape.gradient(loss, [w1, w2]), [w1, w2]))
"""
ENDLESS = """\
import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
model.compile("sgd", "mse")
model.fit(np.ones((4, 2), "float32"), np.ones((4, 1), "float32"), epochs=10**9, verbose=0)
"""


def notebook(*sources):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": source} for source in sources]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def test_try_groups_the_releases_that_behave_alike(team):
    team.write("bug.py", CONCAT)
    report = team.json("try", "bug.py", "--tf", f"2.2, 2.15, {OLDEST}", status=1)
    assert report["groups"] == [["2.2", "2.15"], [OLDEST]]
    run = report["runs"][0]
    assert (run["error"]["type"], run["error"]["line"]) == ("ValueError", 8)
    assert {(seen["name"], seen["status"]) for seen in run["gradients"]} == {
        ("w1", "none"),
        ("w2", "none"),
    }


def test_try_passes_arguments_and_finds_the_files_beside_the_script(team):
    team.write("job/helper.py", "GREETING = 'hello'")
    team.write("job/data.txt", "from disk")
    code = "import sys, helper\nprint(helper.GREETING, open('data.txt').read(), sys.argv[1:])"
    team.write("job/main.py", code)
    done = team("try", "job/main.py", "--tf", FAST, "-v", "--", "--rate", "a b")
    assert "hello from disk ['--rate', 'a b']" in done.stdout


def test_try_stops_a_long_job_and_keeps_what_it_saw(team):
    team.write("train.py", ENDLESS)
    for run in team.json("try", "train.py", "--tf", f"{OLDEST},2.2", "--steps", 3)["runs"]:
        assert run["ending"] == "stopped"
        assert {seen["status"] for seen in run["gradients"]} == {"ok"}
    team.write("hang.py", "while True: pass")
    assert (
        "ran longer than 1 s"
        in team("try", "hang.py", "--tf", FAST, "--timeout", 1, status=1).stdout
    )


def test_try_honours_a_script_block(team):
    block = '# /// script\n# dependencies = ["tensorflow>=2", "iniconfig"]\n# ///\n'
    team.write("needs.py", f"{block}import iniconfig\n")
    runs = team.json("try", "needs.py", "--tf", f"{OLDEST},2.2")["runs"]
    assert [run["ending"] for run in runs] == ["unsupported", "finished"]


def test_only_notebook_syntax_is_skipped(team):
    cells = ["!pip install x\n%matplotlib inline\na = (7\n% 4)", "%%bash\nls", 's = """\n!kept"""']
    notices = []
    script = read_script(team.write("n.ipynb", notebook(*cells)), notices.append)
    names = {}
    for cell in script.cells:
        exec(cell.source, names)
    assert (names["a"], names["s"]) == (3, "\n!kept")
    assert len(notices) == 3 and "!pip install x" in notices[0]


def test_why_prints_the_line_though_the_script_raises(team):
    team.write("train.py", CONCAT)
    assert team("why", "train.py", "--tf", LATEST, status=1).stdout.startswith(
        "train.py:4: no gradient for w1, w2: tf.concat ran before the tape was opened\n"
        "    4 | joined = tf.concat([w1, w2], 0)\n"
        "    Concatenate inside the tape, on every step.  (tape/concat_outside_tape)\n"
    )


def test_why_reads_a_notebook_in_the_users_own_environment(team):
    team.write("n.ipynb", notebook("!pip install tensorflow", CONCAT))
    python = python_of("2.2", team)
    path = {"PATH": python.removesuffix("/python")}
    (finding,) = team.json("why", "n.ipynb", status=1, env=path)["findings"]
    assert finding["file"].endswith("n.ipynb#cell-2")
    assert (finding["cause"], finding["line"]) == ("before_tape", 4)


def test_why_stops_a_long_healthy_job_and_says_that_it_ran_eagerly(team):
    team.write("train.py", ENDLESS)
    printed = team("why", "train.py", "--tf", "2.15").stdout
    assert "No lost or non-finite gradient in 5 steps." in printed and "run eagerly" in printed


def test_why_accepts_its_own_advice_for_an_unused_variable(team):
    code = """
        import tensorflow as tf
        w, spare = tf.Variable(2.0), tf.Variable(1.0)

        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = w * w
            pairs = zip(tape.gradient(loss, [w, spare]), [w, spare])
            return [tf.zeros_like(v) if g is None else g for g, v in pairs]

        step()
    """
    team.write("train.py", code)
    printed = team("why", "train.py", "--tf", "2.2").stdout
    assert "No lost or non-finite" in printed and "The loss never uses spare." in printed


def test_why_cannot_tell_what_happens_only_in_a_graph(team):
    code = """
    import tensorflow as tf

    @tf.function
    def forward(x):
        hidden = x * 2.0
        return hidden, hidden * hidden

    with tf.GradientTape() as tape:
        hidden, loss = forward(tf.Variable(1.0))
    tape.gradient(loss, hidden)
    """
    team.write("train.py", code)
    report = team.json("why", "train.py", "--tf", "2.2", status=1)
    assert report["findings"] == []
    assert "only in graph mode" in report["undetermined"][0]["explanation"]


def test_why_refuses_tensorflow_1(team):
    team.write("train.py", CONCAT)
    assert "tensorflow>=2.1" in team("why", "train.py", "--tf", OLDEST, status=2).stderr
