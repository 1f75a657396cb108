"""The private APIs that `try` needs exist on every release, TensorFlow 1 included."""

import tensorflow as tf

from gradwatch.inside.recording import Recorder


def statuses(recorder):
    return [(seen.api, seen.status) for seen in recorder.report().gradients]


def test_a_tape_is_recorded():
    recorder = Recorder(None, lambda: None, lambda: None)
    used, spare = tf.Variable(0.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = tf.sqrt(used)
    tape.gradient(loss, [used, spare])
    assert [status for _, status in statuses(recorder)] == ["inf", "none"]


def test_a_graph_reports_its_values_when_it_runs():
    recorder = Recorder(None, lambda: None, lambda: None)
    session = getattr(tf, "Session", None) or tf.compat.v1.Session
    with tf.Graph().as_default():
        x = tf.constant(-1.0)
        (slope,) = tf.gradients(tf.sqrt(x), [x])
        assert statuses(recorder) == [("tf.gradients", "symbolic")]
        session().run(slope)
    assert statuses(recorder) == [("tf.gradients", "nan")]


def test_an_optimizer_is_recorded():
    make = getattr(tf.train, "GradientDescentOptimizer", None) or tf.keras.optimizers.SGD
    optimizer, recorder = make(0.1), Recorder(None, lambda: None, lambda: None)
    w = tf.Variable(1.0)
    optimizer.apply_gradients(zip([tf.constant(5.0)], [w]))
    assert statuses(recorder) == [("optimizer", "ok")]
    assert float(w.numpy()) == 0.5
