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
        assert watching.report().steps, "no gradient was looked at"
        assert not watching.findings + watching.undetermined, str(watching)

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
        return sum(
            type(held).__module__ == "gradwatch.inside.trace.records" for held in gc.get_objects()
        )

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


def train(loss_of, variables, steps=7, every=1):
    optimizer = tf.keras.optimizers.Adam(0.01)
    for step in range(1, steps + 1):
        with tf.GradientTape() as tape:
            loss = loss_of()
        gradients = tape.gradient(loss, variables)
        if step % every == 0:
            optimizer.apply_gradients(zip(gradients, variables))


def error(predicted):
    return tf.reduce_mean(tf.square(predicted - Y))


def built(*stack):
    return tf.keras.Sequential([tf.keras.Input((2,)), *stack])


@is_healthy
def test_lora_and_a_head_that_starts_at_zero():
    base = built(layers.Dense(4))
    base.trainable = False
    a, b = tf.Variable(tf.random.normal([2, 2])), tf.Variable(tf.zeros([2, 4]))
    head = tf.Variable(tf.zeros([4, 1]))
    train(lambda: error((base(X) + X @ a @ b) @ head), [a, b, head])


@is_healthy
def test_accumulation_over_more_steps_than_are_traced():
    model = built(layers.Dense(4), layers.Dense(1, kernel_initializer="zeros"))
    train(lambda: error(model(X)), model.weights, steps=8, every=8)


@is_healthy
def test_biases_that_a_normalisation_or_a_softmax_removes():
    model = built(layers.Dense(4), layers.BatchNormalization(), layers.Reshape((2, 2)))
    key_bias, head = tf.Variable(tf.zeros([2])), tf.Variable(tf.ones([2, 1]))

    def loss():
        h = model(X, training=True)
        attended = tf.nn.softmax(tf.matmul(h, h + key_bias, transpose_b=True)) @ h
        return error(attended[:, 0] @ head)

    train(loss, [*model.trainable_weights, key_bias, head])


@is_healthy
def test_rare_embedding_rows():
    table = layers.Embedding(1000, 1)
    table(tf.constant([0]))
    train(lambda: error(table(tf.constant([3, 3, 7, 9]))), table.weights)


@is_healthy
def test_a_copy_of_the_network_gives_the_targets():
    online, slow = built(layers.Dense(1)), built(layers.Dense(1))
    slow.set_weights(online.get_weights())
    train(lambda: error(online(X) - 0.9 * slow(X[::-1])), online.weights)


@is_healthy
def test_a_gan_whose_generator_trains_after_the_traced_steps():
    generator, critic = built(layers.Dense(2)), built(layers.Dense(4, "tanh"), layers.Dense(1))
    optimizer = tf.keras.optimizers.SGD(0.01)
    for _ in range(8):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(critic(generator(X)) ** 2) - tf.reduce_mean(critic(X))
        optimizer.apply_gradients(zip(tape.gradient(loss, critic.weights), critic.weights))
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(critic(generator(X)))
    tape.gradient(loss, generator.weights)


@is_healthy
def test_an_input_optimised_through_a_fixed_model():
    model, image = built(layers.Dense(1)), tf.Variable(X)
    train(lambda: error(model(image)), [image])


@is_healthy
def test_a_baseline_that_is_constant_on_purpose():
    policy = built(layers.Dense(1))

    def loss():
        cost = error(policy(X))
        baseline = float(cost) * 0.9
        return cost - baseline + tf.stop_gradient(cost)

    train(loss, policy.weights)


@is_healthy
def test_a_penalty_that_is_inactive_or_annealed():
    model, slack = built(layers.Dense(1)), tf.Variable(1.0)
    weight = tf.Variable(0.0)

    def loss():
        return error(model(X)) + weight * slack**2 + tf.nn.relu(slack - 5)

    train(loss, [*model.weights, slack])
    weight.assign(1.0)


@is_healthy
def test_a_warm_up_from_a_rate_of_zero():
    model = built(layers.Dense(1))
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    warm_up = tf.keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 * epoch)
    model.fit(X.repeat(2, 0), Y.repeat(2, 0), 1, epochs=2, callbacks=[warm_up], verbose=0)


@is_healthy
def test_the_first_overflows_of_loss_scaling():
    precision = getattr(tf.keras.mixed_precision, "experimental", tf.keras.mixed_precision)
    precision = getattr(tf.keras.mixed_precision, "Policy", None) or precision.Policy
    half = layers.Dense(4, dtype=precision("mixed_float16"))
    model = built(half, layers.Dense(1))
    optimizers = tf.keras.mixed_precision
    if hasattr(optimizers, "LossScaleOptimizer"):
        model.compile(optimizers.LossScaleOptimizer(tf.keras.optimizers.SGD(1e-4)), "mse")
    else:
        scaling = optimizers.experimental.LossScaleOptimizer
        model.compile(scaling(tf.keras.optimizers.SGD(1e-4), "dynamic"), "mse")
    model.fit(X, Y * 1000, epochs=40, verbose=0)


@is_healthy
def test_a_python_flag_that_is_an_argument_or_never_changes():
    w, settings = tf.Variable(1.0), {"updates": True}

    @tf.function
    def step(is_due):
        with tf.GradientTape() as tape:
            loss = w * w
        gradient = tape.gradient(loss, w)
        if is_due and settings["updates"]:
            w.assign_sub(0.1 * gradient)

    for index in range(4):
        step(index % 2 == 1)
