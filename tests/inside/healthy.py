"""watch() raises no false alarm, and leaves TensorFlow as it found it."""

import gc

import numpy as np
import tensorflow as tf

import gradwatch

NEEDS = "tensorflow>=2.1"
X = np.float32([[1.0, 2.0], [3.0, -4.0], [0.5, 0.1], [-1.0, 1.5]])
Y = np.float32([[1.0], [0.0], [1.0], [0.0]])
layers = tf.keras.layers


def is_healthy(train):
    def test():
        with gradwatch.watch(quiet=True) as watching:
            train()
        assert watching.summary()["steps"], "no gradient was looked at"
        assert not watching.findings + watching.undetermined, watching.summary()

    return test


@is_healthy
def test_fit_with_frozen_layers_statistics_dropout_and_metrics():
    frozen = layers.Dense(3, trainable=False)
    middle = [layers.BatchNormalization(), layers.Dropout(0.2), frozen]
    model = tf.keras.Sequential([tf.keras.Input((2,)), layers.Dense(3), *middle, layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse", metrics=["accuracy"])
    model.fit(X, Y, batch_size=2, validation_data=(X, Y), verbose=0)


@is_healthy
def test_asking_for_all_weights_statistics_included():
    model = tf.keras.Sequential([layers.Dense(3), layers.BatchNormalization()])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(X, training=True) ** 3)
    tape.gradient(loss, model.weights)


@is_healthy
def test_logging_with_numpy():
    w, history = tf.Variable([1.0, 2.0]), []
    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w * w)
            history.append(float(np.mean(loss.numpy())))
        w.assign_sub(0.1 * tape.gradient(loss, w))


@is_healthy
def test_straight_through_estimators():
    @tf.custom_gradient
    def rounded(x):
        return tf.round(x), lambda upstream: upstream

    a, b = tf.Variable([0.4, 1.6]), tf.Variable([0.4, 1.6])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((a + tf.stop_gradient(tf.round(a) - a)) * rounded(b * 1.0))
    tape.gradient(loss, [a, b])


@is_healthy
def test_jacobians_and_second_derivatives():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            loss = tf.reduce_sum(w**3)
        slope = inner.gradient(loss, w)
    np.testing.assert_allclose(outer.jacobian(slope, w), [[6, 0], [0, 12]], rtol=1e-5)


@is_healthy
def test_embeddings_recurrence_and_a_mapped_dataset():
    tokens = tf.data.Dataset.from_tensor_slices(([[1, 2], [0, 3]], [[1.0], [0.0]]))
    data = tokens.map(lambda x, y: (x if tf.reduce_sum(x) > 0 else x * 0, y)).batch(2)
    model = tf.keras.Sequential([layers.Embedding(4, 2), layers.GRU(2), layers.Dense(1)])
    model.compile(optimizer="sgd", loss="mse")
    model.fit(data, verbose=0)


@is_healthy
def test_tf_gradients_inside_a_function():
    w = tf.Variable(2.0)

    @tf.function
    def slope():
        return tf.gradients(w * w, w)[0]

    assert float(slope()) == 4.0
    with tf.GradientTape() as tape:
        loss = w * w
    tape.gradient(loss, w)


@is_healthy
def test_zeros_in_place_of_an_unused_layers_gradient():
    used, spare = layers.Dense(1), layers.Dense(1)
    spare(X)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(used(X))
    weights = used.weights + spare.weights
    pairs = zip(tape.gradient(loss, weights), weights)
    return [tf.zeros_like(weight) if gradient is None else gradient for gradient, weight in pairs]


def test_an_untaken_branch_is_not_blamed():
    a, b = tf.Variable(1.0), tf.Variable(2.0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.cond(a > 0, lambda: a * a, lambda: b * b)
        return tape.gradient(loss, [a, b])

    with gradwatch.watch(quiet=True) as watching:
        step()
    assert not watching.findings, watching.findings


def test_functions_are_graphs_again_afterwards():
    original = tf.GradientTape.gradient
    is_eager = tf.function(lambda: tf.constant(tf.executing_eagerly()))
    with gradwatch.watch():
        assert is_eager()
    assert not is_eager()
    assert tf.GradientTape.gradient is original


def test_the_record_of_a_long_job_is_bounded():
    def recorded_ops():
        gc.collect()
        return sum(type(held).__module__ == "gradwatch.diagnose.trace" for held in gc.get_objects())

    w, state, sizes = tf.Variable(1.0), tf.constant(0.0), []
    with gradwatch.watch(steps=None):
        for step in range(1, 121):
            for _ in range(100):
                state = -state
            with tf.GradientTape() as tape:
                loss = w * state
            tape.gradient(loss, w)
            if step % 60 == 0:
                sizes.append(recorded_ops())
    assert sizes[1] < 1.5 * sizes[0], sizes
