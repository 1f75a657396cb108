"""What the sweep's checks share to save time must not change what any of them finds."""

import contextlib

import numpy as np
import pytest

from gradwatch.host.envs.selection import Where, select_environments
from gradwatch.host.project import shipped_project
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.prober import Prober, limits_for
from gradwatch.host.runner.target import Target
from gradwatch.shared.numeric.sweep_grid import PLAIN, UNSET_MEMORY
from gradwatch.shared.protocol.messages import Batch, CheckCall, Input
from support import LATEST, gradwatch_json

SOURCE = """
import tensorflow as tf

traces = []

def scaled_gradient(x, factor):
    return tf.custom_gradient(lambda x: (x * x, lambda up: up * factor * 2 * x))(x)

def is_for_xla():
    return tf.__internal__.get_enclosing_xla_context() is not None

def count_traces():
    if not tf.executing_eagerly():
        traces.append(None)
    return max(len(traces), 1)

def refuse(message):
    raise ValueError(message)

def build(dtype):
    return lambda x: {expression}, None
"""
TRACED = ("graph", "xla")


@pytest.fixture(scope="module", params=[LATEST, "2.15"])
def check(request):
    """Return a function that checks some expressions in one process, in float32."""
    (chosen,) = select_environments(shipped_project(), Where(request.param), print)
    point = [Input("x", np.array([[0.5, 1.25, 2.0]]))]

    def run(modes, *expressions, marks_memory=False):
        prober.set_marks_memory(marks_memory)
        cells = [(mode, "float32") for mode in modes]
        sources = (SOURCE.format(expression=expression) for expression in expressions)
        how = {"may_share": True, "variation": PLAIN if marks_memory else ""}
        tasks = [CheckCall(source, point, ["generic"], cells, {}, [], **how) for source in sources]
        batch = Batch(
            tasks, limits_for(target, 60), ("tensorflow",), fork=target.forks, shares_process=True
        )
        return [reply.result for reply in prober.run(batch)]

    with (
        contextlib.closing(Target(chosen, Options(use_cache=False), print)) as target,
        contextlib.closing(Prober(target)) as prober,
    ):
        yield run


def outcomes(result):
    return [grid[0][0] for grid in result.outcomes.values()]


def test_one_trace_serves_both_a_graph_and_xla(check):
    (result,) = check(TRACED, "scaled_gradient(x, count_traces())")
    assert outcomes(result) == ["ok", "ok"]


def test_a_shared_trace_is_really_compiled(check):
    (result,) = check(TRACED, "tf.linalg.sqrtm(tf.linalg.diag(x))")
    assert outcomes(result) == ["ok", "unsupported"]


def test_code_that_asks_whether_it_is_compiled_is_traced_again(check):
    (result,) = check(TRACED, "scaled_gradient(x, 2 if is_for_xla() else 1)")
    assert outcomes(result) == ["ok", "wrong"]


def test_forward_mode_tells_ops_apart_by_their_attributes_and_shapes(check):
    calls = ["tf.cumsum(x)", "tf.cumsum(x, reverse=True)", "tf.cumsum(x[:2])", "tf.cumsum(x)"]
    assert list(map(outcomes, check(["forward"], *calls))) == [["ok"]] * len(calls)


def test_a_random_kernel_starts_afresh_for_each_call(check):
    draw = "refuse(float(tf.random.uniform([])))"
    first, _, second = check(["reverse"], draw, "tf.sin(x)", draw)
    assert first.refusal.startswith("ValueError: 0.") and first.refusal == second.refusal


def test_memory_that_an_earlier_call_freed_is_marked_too(check):
    """The window is larger than the image, and the kernel then leaves its gradient unset."""
    empty = "tf.nn.conv2d(tf.ones([1, 1, 2, 1]), tf.reshape(x, [1, 3, 1, 1]), 1, 'VALID')"
    results = check(["reverse"], empty, empty, empty, marks_memory=True)
    assert [list(result.details.values()) for result in results] == [[UNSET_MEMORY]] * 3


def test_a_batch_of_points_does_not_hide_a_fault_of_a_vector():
    """The gradient of `isotonic_regression` is right for a matrix, and wrong for a vector."""
    options = "--calls=listed", "--mode=reverse,graph", "--no-cache"
    (document,) = gradwatch_json("sweep", "tf.nn.isotonic_regression", "--tf=2.22", *options)
    found = {(each["call"], each["mode"], each["outcome"]) for each in document["findings"]}
    assert ("inputs: real(4)", "reverse", "wrong") in found
