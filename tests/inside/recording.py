"""The private APIs that `try` needs exist on every release, TensorFlow 1 included."""

import inspect
import unittest

import tensorflow as tf

from gradwatch.inside.recording import GradientStatuses


def statuses(recorder):
    return [(seen.api, seen.status) for seen in recorder.report().gradients]


def test_a_tape_is_recorded():
    recorder = GradientStatuses(None, lambda: None, lambda: None)
    used, spare = tf.Variable(0.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = tf.sqrt(used)
    tape.gradient(loss, [used, spare])
    assert [status for _, status in statuses(recorder)] == ["inf", "none"]


def test_a_graph_reports_its_values_when_it_runs():
    recorder = GradientStatuses(None, lambda: None, lambda: None)
    session = getattr(tf, "Session", None) or tf.compat.v1.Session
    with tf.Graph().as_default():
        x = tf.constant(-1.0)
        (slope,) = tf.gradients(tf.sqrt(x), [x])
        assert statuses(recorder) == [("tf.gradients", "symbolic")]
        session().run(slope)
    assert statuses(recorder) == [("tf.gradients", "nan")]


def test_an_optimizer_is_recorded():
    make = getattr(tf.train, "GradientDescentOptimizer", None) or tf.keras.optimizers.SGD
    optimizer, recorder = make(0.1), GradientStatuses(None, lambda: None, lambda: None)
    w = tf.Variable(1.0)
    optimizer.apply_gradients(zip([tf.constant(5.0)], [w]))
    assert statuses(recorder) == [("optimizer", "ok")]
    assert float(w.numpy()) == 0.5


def compiled(function):
    if not hasattr(tf, "function") or tf.__version__.startswith(("1.", "2.0.", "2.1.", "2.2.")):
        raise unittest.SkipTest("this release cannot compile a step that updates a variable")
    is_new = "jit_compile" in inspect.getfullargspec(tf.function).args
    return tf.function(function, **{"jit_compile" if is_new else "experimental_compile": True})


def test_values_and_steps_under_xla_are_seen():
    stops = []
    recorder = GradientStatuses(3, lambda: None, lambda: stops.append(True))
    w, optimizer = tf.Variable(1.0), tf.keras.optimizers.SGD(1.0)

    @compiled
    def step():
        with tf.GradientTape() as tape:
            loss = tf.sqrt(w)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])

    step()
    assert statuses(recorder) == [("GradientTape.gradient", "ok"), ("optimizer", "ok")]
    step(), step()
    assert statuses(recorder) == [("GradientTape.gradient", "nan"), ("optimizer", "nan")]
    assert recorder.report().steps == 3 and not stops
    step()
    assert stops


def test_a_weight_that_the_last_update_ruins_is_reported():
    make = getattr(tf.train, "GradientDescentOptimizer", None) or tf.keras.optimizers.SGD
    recorder = GradientStatuses(None, lambda: None, lambda: None)
    w = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = 1e30 * w
    make(1e30).apply_gradients([(tape.gradient(loss, w), w)])
    assert [finding.variables for finding in recorder.report().findings] == [["w"]]
