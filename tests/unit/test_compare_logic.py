"""What decides a difference in `compare`, on logs and graphs that are written out here."""

import numpy as np
import pytest

from gradwatch.host.jobs.compare import endings
from gradwatch.host.results.comparison import TrainingComparison
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.results.redaction import redact
from gradwatch.host.results.script_runs import ScriptError, ScriptRun
from gradwatch.inside.compare.cursor import LogCursor
from gradwatch.inside.compare.findings import Findings
from gradwatch.inside.compare.fingerprints import FingerprintTable, as_table, fingerprint_of
from gradwatch.inside.compare.graph import BackwardPass, LossGraph
from gradwatch.inside.compare.inputs import InputComparison
from gradwatch.inside.compare.matching import FollowedVariable, counterpart
from gradwatch.inside.compare.side import BatchSource
from gradwatch.inside.compare.updates import VariableComparison
from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.records import Op, Site, Value
from gradwatch.shared.protocol.messages import Comparing
from gradwatch.shared.summaries import summarise
from gradwatch.shared.training_log import (
    FIRST_USE,
    GRADIENTS,
    ROUND,
    UPDATE,
    LogEvent,
    LoggedGradient,
    TrainingLog,
    VariableIdentity,
)

X = np.float32([[1, 2, 3], [4, 5, 7]])
NOWHERE = {"file": None, "line": None, "source": ""}


def identity(name="w", role="", source="w = tf.Variable(x)", rank=0, shape=(2, 3)):
    return VariableIdentity(name, list(shape), role, source, rank, [role], "/project/train.py", 1)


def variable(value, number=None, **fields):
    held = [value]
    made = FollowedVariable(identity(**fields), "float32", lambda: held[-1], held.append)
    made.number = number
    return made


@pytest.fixture
def log(tmp_path):
    """Variable 0 starts as X, and one step halves it. Variable 1 stays X."""
    log = TrainingLog(str(tmp_path))
    log.variables = [identity(), identity("c", source="c = tf.Variable(x)")]
    log.events = [
        LogEvent(ROUND, 0, {}),
        LogEvent(FIRST_USE, 0, {"0": log.store(X), "1": log.store(X)}),
        LogEvent(GRADIENTS, 1, {}, gradients=[LoggedGradient(0, log.store(X))]),
        LogEvent(UPDATE, 1, {"0": log.store(X / 2)}),
        LogEvent(ROUND, 1, {}),
    ]
    return log


def one_step(log, start=X, constant=X, end=X / 2, has_gradient=True, is_random=False):
    findings = Findings(Comparing(""))
    comparison = VariableComparison(log, LogCursor(log), findings)
    weight, other = variable(start), variable(constant, name="c", source="c = tf.Variable(x)")
    other.is_random = is_random
    comparison.end_round([])
    comparison.match(other)
    comparison.match(weight)
    comparison.begin_step(1)
    if has_gradient:
        comparison.note_gradient(weight, is_zero=False, repeats_ids=False)
        weight.assign(end)
        weight.had_gradient = weight.is_changed = True
        comparison.compare_updates([weight], NOWHERE)
    comparison.end_round([weight, other])
    assert np.array_equal(weight.read(), X / 2)
    return findings


@pytest.mark.parametrize("is_snapshot", [False, True])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"start": X + 1}, []),
        ({"constant": X * np.float32(1 + 1e-6)}, []),
        ({"constant": X[::-1]}, [("constant", ["c"], None)]),
        ({"constant": X + 1, "is_random": True}, [("constant", ["c"], None)]),
        ({"end": X / 3}, [("update", ["w"], None)]),
        ({"end": X}, [("trained", ["w"], "new")]),
        ({"has_gradient": False}, [("trained", ["w"], "new")]),
    ],
)
def test_each_way_in_which_a_variable_differs(log, tmp_path, is_snapshot, change, expected):
    if is_snapshot:
        redact(log, tmp_path, "salt", keeps_batches=False)
        log = TrainingLog.read(str(tmp_path))
        assert log.summarised == ["2.npy"] and log.variables[0].file == "train.py"
    findings = one_step(log, **change)
    assert [(d.what, d.variables, d.faulty) for d in findings.differences] == expected
    assert bool(findings.remarks) == ("start" in change)


def test_a_variable_that_is_random_on_both_sides_is_no_constant(log):
    log.drawn.append("2.npy")
    assert not one_step(log, constant=X[::-1], is_random=True).differences


def test_a_counterpart_is_found_by_role_then_line_then_order():
    olds = [identity(role="gamma"), identity(role="depthwise_kernel", rank=1)]
    olds += [identity(role="kernel", source="other"), identity(role="kernel", shape=[6])]
    own = identity(role="kernel", rank=1)
    assert [counterpart(own, olds, taken, True) for taken in ([], [1], [1, 2])] == [1, 2, None]
    # In an edited script, a weight of the same line may have been renamed.
    assert counterpart(own, olds, [1, 2], False) == 0


def test_the_cursor_finds_gradients_by_variable_and_uses_each_once(log):
    by_tensor = LogEvent(GRADIENTS, 1, {}, gradients=[LoggedGradient(None, "t")])
    log.events.insert(3, by_tensor)
    cursor, weight = LogCursor(log), variable(X, number=0)
    assert cursor.gradients_for([weight]) == (None, [None])
    cursor.next_round()
    assert cursor.gradients_for([None]) == (by_tensor, by_tensor.gradients)
    assert cursor.gradients_for([weight]) == (log.events[2], log.events[2].gradients)
    assert cursor.gradients_for([weight]) == (None, [None])
    assert [cursor.update_of(0), cursor.update_of(0), cursor.values[0]] == ["4.npy", None, "1.npy"]
    assert cursor.next_round() == log.events[2:4]
    assert (cursor.values[0], cursor.next_gradients()) == ("4.npy", None)


@pytest.mark.parametrize(
    ("draws", "is_stored", "is_edited", "outcome"),
    [
        ((False, False), True, False, "difference"),
        ((True, False), True, True, "difference"),
        ((True, False), True, False, "replaced"),
        ((True, True), True, True, "replaced, unchecked"),
        ((True, True), False, False, "uncontrolled"),
    ],
)
def test_what_another_batch_means(log, draws, is_stored, is_edited, outcome):
    findings = Findings(Comparing("", is_same_script=not is_edited))
    log.has_random_pipeline, log.shared = draws[0], {"batch": []} if is_stored else {}
    inputs, source = InputComparison(log, findings), BatchSource("batch", Place("a", 1), draws[1])
    assert not inputs.needs_old_batch(source, [summarise(X)], [summarise(X)])
    seen = {
        "replaced": inputs.needs_old_batch(source, [summarise(X)], [summarise(X[::-1])]),
        "difference": findings.other_batch_at,
        "unchecked": findings.unchecked,
        "uncontrolled": findings.uncontrolled,
    }
    assert ", ".join(name for name, is_so in seen.items() if is_so) == outcome


def test_an_augmentation_layer_does_not_hide_a_change_in_its_input(log):
    log.shared, log.augmented_by = {"a": [], "b": []}, "keras 2"
    inputs, old, new = (
        InputComparison(log, Findings(Comparing(""))),
        [summarise(X)],
        [summarise(-X)],
    )
    flip = BatchSource("a", layer="RandomFlip", keras="keras 3")
    assert inputs.needs_old_batch(flip, old, new)
    assert not inputs.needs_old_batch(flip._replace(keras="keras 2"), old, new)
    inputs.needs_old_batch(flip._replace(key="b input", is_input=True), old, new)
    assert not inputs.needs_old_batch(flip._replace(key="b"), old, new)


def test_a_difference_is_merged_within_a_step_and_counted_after_it():
    findings = Findings(Comparing(""))
    for findings.step, name in [(1, "a"), (1, "b"), (2, "c")]:
        findings.add(findings.difference("update", [name], "", NOWHERE))
    assert [(d.variables, d.follows) for d in findings.differences] == [(["a", "b"], 1)]
    findings.uncontrolled = "the inputs are random"
    findings.add_cause(findings.difference("loss", [], "", NOWHERE))
    assert len(findings.differences) == 1 and not findings.count_as_consequence()
    assert list(findings.unchecked.values()) == ["the inputs are random"]


def test_a_fingerprint_survives_a_transposition_and_sees_a_misplaced_gradient():
    own, gradient = fingerprint_of(X), fingerprint_of(X * X)
    table = FingerprintTable(as_table([(own, gradient), (fingerprint_of(-X), None)]), 1e-4)
    assert table.has(fingerprint_of(X.T)) and not table.has(fingerprint_of(X + 0.01))
    assert table.has_gradient(fingerprint_of(X.T), fingerprint_of((X * X).T)) is True
    assert table.has_gradient(own, fingerprint_of((X * X)[::-1])) is False
    assert table.has_gradient(fingerprint_of(-X), gradient) is None


def chain(values, gradients):
    """Return the graph of Sum(Tanh(Mul(Exp(source)))), whose tensors are these multiples of X."""
    nodes, backward = [Value(None, "float32")], BackwardPass({}, {})
    for time, name in enumerate(["Exp", "Mul", "Tanh", "Sum"], start=1):
        nodes.append(Value(Op(name, [nodes[-1]], Site(), time), "float32", time))
        backward.gradients[nodes[-1]] = fingerprint_of(X * gradients[time])
        backward.outgoing[nodes[-1].op] = [fingerprint_of(X * gradients[time - 1])]
    known = {node: fingerprint_of(X * value) for node, value in zip(nodes, values, strict=True)}
    return nodes[0], LossGraph(nodes[-1:], known.get, backward, {})


def test_the_root_of_a_difference_is_the_op_that_was_given_the_same():
    _, old = chain([1, 2, 3, 4, 5], [10, 20, 30, 40, 50])
    tensors, outgoing = (FingerprintTable(table, 1e-4) for table in old.tables())
    assert chain([1, 2, 7, 8, 9], [10, 20, 30, 40, 50])[1].forward_root(tensors).name == "Mul"
    source, graph = chain([1, 2, 3, 4, 5], [11, 22, 33, 40, 50])
    assert graph.backward_root(source, tensors, outgoing).name == "Tanh"


@pytest.mark.parametrize(
    ("old", "new", "status", "faulty"),
    [
        ({}, {}, 0, []),
        ({}, {"line": 3}, 1, ["new"]),
        ({"line": 2}, {"line": 3}, 1, ["old", "new"]),
        ({"line": 3}, {"line": 3, "message": "worded otherwise"}, 2, []),
        ({}, {"line": 1, "message": "No module named 'pandas'"}, 2, []),
        ({"steps": 0}, {}, 2, []),
        ({}, {"ending": "timeout"}, 3, []),
    ],
)
def test_what_the_endings_of_the_two_runs_mean(old, new, status, faulty):
    info = EnvironmentInfo("2.15", "3.11", {})

    def run(line=None, message="", steps=3, ending="stopped"):
        error = ScriptError("ValueError", message, "train.py", line) if line else None
        return ScriptRun(info, "raised" if line else ending, error=error, steps=steps)

    comparison = TrainingComparison(info, info, ("a", "b"), steps=3)
    endings.account_for(comparison, run(**old), run(**new))
    assert (comparison.status, [d.faulty for d in comparison.differences]) == (status, faulty)
