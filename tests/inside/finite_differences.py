"""gradwatch.check tells lost, unused, wrong and random apart."""

import unittest

import numpy as np
import tensorflow as tf

import gradwatch

NEEDS = "tensorflow>=2.1"


def test_a_healthy_model_passes_and_keeps_its_values():
    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Dense(8, activation="relu"), layers.Dense(1)])
    x = np.random.normal(size=(16, 4)).astype("float32")
    model(x)
    before = model.get_weights()
    result = gradwatch.check(lambda: tf.reduce_mean((model(x) - 1.0) ** 2), model.trainable_weights)
    assert result, result
    assert len(result.statuses) == 4
    for old, new in zip(before, model.get_weights()):
        np.testing.assert_array_equal(old, new)


def test_lost_unused_and_wrong_are_told_apart():
    @tf.custom_gradient
    def square_with_a_typo(x):
        return x * x, lambda upstream: upstream * 2.2 * x

    names = ("good", "lost", "rounded", "unused", "wrong")
    v = {name: tf.Variable([1.2, -0.7]) for name in names}

    def loss():
        detour = tf.constant(v["lost"].numpy() ** 2)
        flat = tf.cast(tf.cast(v["rounded"], tf.int32), tf.float32)
        return tf.reduce_sum(v["good"] ** 2 + detour + flat + square_with_a_typo(v["wrong"] * 1))

    result = gradwatch.check(loss, v)
    wanted = {"good": "ok", "lost": "lost", "rounded": "lost", "unused": "unused", "wrong": "wrong"}
    assert result.statuses == wanted, result
    assert not result
    assert "the tape gives 2.64 and finite differences give 2.4" in repr(result)


def test_only_variables_that_were_compared_count():
    used, unused = tf.Variable([1.0, 2.0]), tf.Variable([3.0])
    frozen = tf.Variable([1.0], trainable=False)

    def loss():
        return used * used * frozen

    nothing = gradwatch.check(loss, {"frozen": frozen, "unused": unused}, allow_unused=True)
    assert not nothing
    assert repr(nothing) == "no gradient was compared: frozen is frozen, unused is unused"
    some = gradwatch.check(loss, [used, frozen, unused], allow_unused=True)
    assert some and repr(some).startswith("gradients agree for 1 variable(s); not compared: ")
    for rtol in (float("nan"), -1e-3, float("inf")):
        with np.testing.assert_raises_regex(ValueError, "rtol is"):
            gradwatch.check(loss, used, rtol=rtol)


def test_tensor_float_32_is_off_during_the_check_and_restored():
    config = tf.config.experimental
    if not hasattr(config, "enable_tensor_float_32_execution"):
        raise unittest.SkipTest("this release has no TensorFloat-32")
    w, seen = tf.Variable([1.0]), set()

    def loss():
        seen.add(config.tensor_float_32_execution_enabled())
        return w * w

    for setting in (True, False):
        config.enable_tensor_float_32_execution(setting)
        assert gradwatch.check(loss, w, order=2) and seen == {False}
        assert config.tensor_float_32_execution_enabled() == setting
        np.testing.assert_raises(ZeroDivisionError, gradwatch.check, lambda: 1 / 0, w)
        assert config.tensor_float_32_execution_enabled() == setting


def test_a_random_loss_is_noticed():
    w = tf.Variable(tf.ones([50]))
    result = gradwatch.check(lambda: tf.reduce_sum(tf.nn.dropout(w * tf.range(50.0), 0.5)), [w])
    assert result.statuses == {"w": "random"}


def test_a_nan_gradient_fails():
    w = tf.Variable([0.0])
    assert gradwatch.check(lambda: tf.sqrt(w * w), w).statuses == {"w": "nan"}


def test_a_large_embedding_is_sampled():
    table, calls = tf.Variable(tf.random.normal([5000, 16], dtype=tf.float64)), []

    def loss():
        calls.append(1)
        return tf.reduce_sum(tf.gather(table, [3, 3, 40]) ** 2)

    assert gradwatch.check(loss, table)
    assert len(calls) < 100


def test_values_are_restored_when_the_loss_raises():
    w = tf.Variable([1.0, 2.0])

    def loss():
        if w.numpy()[0] != 1.0:
            raise KeyError("moved")
        return tf.reduce_sum(w * w)

    np.testing.assert_raises(KeyError, gradwatch.check, loss, w)
    assert w.numpy().tolist() == [1.0, 2.0]


def test_faults_that_a_sum_of_the_outputs_hides():
    @tf.custom_gradient
    def permuted(x):
        return 2 * x, lambda upstream: 2 * upstream[::-1]

    @tf.custom_gradient
    def zeroed(x):
        return tf.nn.softmax(x), lambda upstream: 0 * upstream

    x = tf.Variable([0.3, 1.1, -0.7], dtype=tf.float64)
    assert gradwatch.check(lambda: permuted(x), [x]).statuses == {"x": "wrong"}
    assert gradwatch.check(lambda: zeroed(x), [x]).statuses == {"x": "wrong"}
    assert gradwatch.check(lambda: (2 * x, tf.nn.softmax(x)), [x])


def test_moving_statistics_stay_as_they_were():
    norm = tf.keras.layers.BatchNormalization()
    rows = tf.constant(np.random.RandomState(0).rand(8, 2) + 5, tf.float32)
    norm(rows)
    before = norm.get_weights()
    assert gradwatch.check(lambda: norm(rows, training=True) ** 3, norm.trainable_weights)
    np.testing.assert_array_equal(before, norm.get_weights())


def test_zero_beside_zero_and_kinks_are_no_pass():
    dead = tf.Variable([-1.0, -2.0], dtype=tf.float64)
    assert gradwatch.check(lambda: tf.nn.relu(dead), dead).statuses == {"dead": "inconclusive"}
    kinked = tf.Variable([0.0, 0.0, 0.0, 1.0], dtype=tf.float64)
    assert not gradwatch.check(lambda: tf.abs(kinked), kinked)


def test_tensors_and_complex_values():
    @tf.custom_gradient
    def unconjugated(z):
        return z * z, lambda upstream: upstream * 2 * z

    z = tf.constant([0.5 + 1j, -1 + 0.25j], tf.complex128)
    assert gradwatch.check(tf.square, z)
    assert list(gradwatch.check(unconjugated, z).statuses.values()) == ["wrong"]


def test_the_second_order():
    @tf.custom_gradient
    def cube(x):
        return x**3, lambda upstream: upstream * 3 * x * tf.stop_gradient(x)

    x = tf.constant([0.5, -1.5], tf.float64)
    assert gradwatch.check(cube, x) and gradwatch.check(lambda x: x**3, x, order=2)
    assert "wrong: in the second derivative" in repr(gradwatch.check(cube, x, order=2))
