"""GradientLogger, judged by its event files and by gradients worked out in NumPy."""

import contextlib
import glob
import io
import random
import runpy
import sys
import unittest
import warnings

import numpy as np
import tensorflow as tf

from gradwatch import GradientLogger

NEEDS = "tensorflow>=2.2"
layers = tf.keras.layers
X = np.random.RandomState(1).normal(size=(8, 3)).astype("float32")
Y = np.random.RandomState(2).normal(size=(8, 1)).astype("float32")


def read_events(folder="logs"):
    """tag -> step -> value"""
    events = {}
    for path in glob.glob(folder + "/events.*"):
        for event in tf.compat.v1.train.summary_iterator(path):
            for value in event.summary.value:
                events.setdefault(value.tag, {})[event.step] = tf.make_ndarray(value.tensor)
    return events


def assert_logged(events, suffix, gradient, step=0):
    (tag,) = [t for t in events if t.startswith("gradient_norms/") and t.endswith(suffix)]
    np.testing.assert_allclose(events[tag][step], np.linalg.norm(gradient), rtol=1e-4)
    buckets = events[tag.replace("gradient_norms/", "gradients/")][step]
    assert buckets[:, 2].sum() == gradient.size
    if gradient.size > 1:
        edges = [buckets[0, 0], buckets[-1, 1]]
        np.testing.assert_allclose(edges, [gradient.min(), gradient.max()], rtol=1e-4, atol=1e-6)


def linear_model(*before, **options):
    model = tf.keras.Sequential(
        [tf.keras.Input((3,)), *before, layers.Dense(1, name="out", **options)]
    )
    model.compile("sgd", "mse")
    return model


def test_the_loss_has_its_regularisers_added_terms_and_sample_weights():
    class Penalty(layers.Layer):
        def call(self, x):
            self.add_loss(0.25 * tf.reduce_sum(x))
            return x

    dense = layers.Dense(1, name="out", kernel_regularizer=tf.keras.regularizers.l2(0.1))
    model = tf.keras.Sequential([tf.keras.Input((3,)), dense, Penalty()])
    model.compile("sgd", "mse")
    weights = np.linspace(0.5, 2, 8).astype("float32")
    model.fit(X, Y, callbacks=[GradientLogger(X, Y, weights, log_dir="logs")], verbose=0)
    kernel, bias = model.get_weights()
    slope = 2 * weights[:, None] * (X @ kernel + bias - Y) / len(X) + 0.25
    events = read_events()
    assert_logged(events, "out/kernel", X.T @ slope + 0.2 * kernel)
    assert_logged(events, "out/bias", slope.sum(0))


def test_it_uses_training_mode_and_skips_the_statistics():
    model = linear_model(layers.BatchNormalization(name="norm"))
    model.fit(X, Y, callbacks=[GradientLogger(X, Y, log_dir="logs")], verbose=0)
    gamma, beta, _, _, kernel, bias = model.get_weights()
    hidden = gamma * (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-3) + beta
    events = read_events()
    assert_logged(events, "out/kernel", hidden.T @ (2 * (hidden @ kernel + bias - Y) / len(X)))
    assert len(events) == 2 * 4 and not any("moving" in tag for tag in events), list(events)


def test_several_inputs_and_outputs_with_an_embedding():
    ids, numbers = tf.keras.Input((), dtype="int32", name="ids"), tf.keras.Input((3,), name="x")
    outputs = [layers.Embedding(5, 1, name="table")(ids), layers.Dense(1, name="out")(numbers)]
    model = tf.keras.Model({"ids": ids, "x": numbers}, outputs)
    model.compile("sgd", ["mse", "mse"], loss_weights=[1.0, 3.0])
    inputs = {"ids": np.int32([0, 1, 1, 3, 3, 3, 0, 1]), "x": X}
    logger = GradientLogger(inputs, [Y, -Y], log_dir="logs")
    model.fit(inputs, [Y, -Y], callbacks=[logger], verbose=0)
    (table,), (kernel, bias) = (model.get_layer(n).get_weights() for n in ("table", "out"))
    rows = np.zeros_like(table)
    np.add.at(rows, inputs["ids"], 2 * (table[inputs["ids"]] - Y) / len(X))
    events = read_events()
    assert_logged(events, "table/embeddings", rows)
    assert_logged(events, "out/kernel", 3 * X.T @ (2 * (X @ kernel + bias + Y) / len(X)))


def test_each_weight_has_its_own_tag_every_n_steps():
    model = linear_model(layers.Dense(2), layers.Dense(2))
    logger = GradientLogger(X, Y, log_dir="logs", every=3, unit="step")
    model.fit(X, Y, batch_size=2, epochs=2, callbacks=[logger], verbose=0)
    events = read_events()
    assert len(events) == 2 * 6, list(events)
    assert all(sorted(steps) == [3, 6] for steps in events.values())


def test_the_console_shows_ten_values_of_the_chosen_weights_every_n_epochs():
    model, printed = linear_model(layers.Dense(12, name="wide")), io.StringIO()
    with contextlib.redirect_stdout(printed):
        logger = GradientLogger(X, Y, weights="bias", every=2)
        model.fit(X, Y, epochs=2, callbacks=[logger], verbose=0)
    heading, wide, out = printed.getvalue().strip().splitlines()
    assert heading == "Gradients after epoch 2:" and "out/bias" in out
    w1, b1, w2, b2 = model.get_weights()
    truth = (2 * ((X @ w1 + b1) @ w2 + b2 - Y) / len(X) @ w2.T).sum(0)
    shown = wide.partition("wide/bias: [")[2].split(", ")
    assert shown.pop() == "...]"
    np.testing.assert_allclose([float(value) for value in shown], truth[:10], rtol=2e-3)


def test_a_weight_with_no_gradient_is_named():
    class Forgetful(layers.Layer):
        def build(self, shape):
            self.spare = self.add_weight(name="spare", shape=(1,))

        def call(self, x):
            return x * 1.0

    logger = GradientLogger(X, Y, log_dir="logs")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        linear_model(Forgetful()).fit(X, Y, callbacks=[logger], verbose=0)
    assert len(logger.missing) == 1 and logger.missing[0].endswith("spare")
    assert any(f"No gradient for {logger.missing[0]}" in str(w.message) for w in caught)


def trained(callbacks, run_eagerly):
    tf.keras.backend.clear_session()
    random.seed(1)
    np.random.seed(1)
    getattr(tf.keras.utils, "set_random_seed", tf.random.set_seed)(1)
    middle = [layers.BatchNormalization(), layers.Dropout(0.5), layers.Dropout(0.1, seed=3)]
    model = tf.keras.Sequential([tf.keras.Input((3,)), layers.Dense(4), *middle, layers.Dense(1)])
    model.compile("adam", "mse", metrics=["mae"], run_eagerly=run_eagerly)
    options = {"batch_size": 4, "epochs": 3, "validation_data": (X, Y), "verbose": 0}
    history = model.fit(X, Y, callbacks=callbacks, **options).history
    return history, [weight.tobytes() for weight in model.get_weights()]


def assert_training_is_unchanged(run_eagerly):
    loggers = [GradientLogger(X, Y, log_dir=unit, unit=unit) for unit in ("step", "epoch")]
    loggers.append(GradientLogger(log_dir="applied"))
    assert trained([], run_eagerly) == trained(loggers, run_eagerly)
    assert len(read_events("step")) == len(read_events("epoch")) == 2 * 6


def test_training_is_bit_identical():
    assert_training_is_unchanged(run_eagerly=False)


def test_eager_training_is_bit_identical():
    assert_training_is_unchanged(run_eagerly=True)


def test_the_file_works_when_copied_alone():
    with open(sys.modules[GradientLogger.__module__].__file__) as source, open("c.py", "w") as copy:
        copy.write(source.read())
    sys.modules["gradwatch"] = None
    logger = runpy.run_path("c.py")["GradientLogger"](X, Y, log_dir="logs")
    linear_model().fit(X, Y, callbacks=[logger], verbose=0)
    assert len(read_events()) == 4


def applied_by(model, x=X, **options):
    """The events of one step, and each weight before it and after it."""
    before = model.get_weights()
    model.fit(x, Y, callbacks=[GradientLogger(log_dir="logs", **options)], verbose=0)
    return read_events(), before, model.get_weights()


def test_with_no_batch_it_logs_what_was_applied_and_the_ratio():
    model = linear_model(layers.Dropout(0.5))
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    model.fit(X, Y, verbose=0)
    events, before, after = applied_by(model)
    assert_logged(events, "out/kernel", (before[0] - after[0]) / 0.1)
    (tag,) = [t for t in events if t.startswith("update_ratios/") and t.endswith("kernel")]
    ratio = np.linalg.norm(after[0] - before[0]) / np.linalg.norm(before[0])
    np.testing.assert_allclose(events[tag][0], ratio, rtol=1e-4)
    model.fit(X, Y, verbose=0)


def test_applied_gradients_are_clipped_and_may_be_sparse():
    model = tf.keras.Sequential([tf.keras.Input((), dtype="int32"), layers.Embedding(5, 1)])
    model.compile(tf.keras.optimizers.SGD(1.0, clipvalue=0.05), "mse")
    events, before, after = applied_by(model, np.int32([0, 1, 1, 3, 3, 3, 0, 1]))
    assert_logged(events, "embeddings", before[0] - after[0])


def warnings_of_fit(model, logger, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, Y, callbacks=[logger], verbose=0, **options)
    return [str(w.message) for w in caught if "radient" in str(w.message)]


def test_each_optimizer_of_a_multi_optimizer_is_heard():
    optimizers = tf.keras.optimizers
    if not hasattr(optimizers, "MultiOptimizer"):
        raise unittest.SkipTest("this release has no MultiOptimizer")

    def by_name():
        chosen = optimizers.OptimizerMap(optimizers.SGD(0.1), {".*bias": optimizers.SGD(0.5)})
        return optimizers.MultiOptimizer(chosen)

    def by_function():
        return optimizers.MultiOptimizer(lambda v: optimizers.SGD(0.5 if "bias" in v.path else 0.1))

    scaled = optimizers.LossScaleOptimizer
    for n, each in enumerate([by_name(), by_function(), scaled(by_name()), scaled(by_function())]):
        model = linear_model()
        model.compile(each, "mse")
        kernel, bias = model.get_weights()
        assert warnings_of_fit(model, GradientLogger(log_dir=str(n))) == []
        assert_logged(read_events(str(n)), "out/kernel", (kernel - model.get_weights()[0]) / 0.1)
        assert_logged(read_events(str(n)), "out/bias", (bias - model.get_weights()[1]) / 0.5)


def test_it_warns_when_it_hears_no_update():
    class ByHand(tf.keras.Sequential):
        def train_step(self, data):
            self.trainable_weights[0].assign_add(tf.ones((3, 1)))
            return {"loss": tf.constant(0.0)}

    model = ByHand([tf.keras.Input((3,)), layers.Dense(1)])
    model.compile("sgd", "mse")
    for options in ({}, {"unit": "step"}, {"every": 5}):
        assert "saw no optimizer update" in warnings_of_fit(model, GradientLogger(**options))[0]
    assert warnings_of_fit(linear_model(), GradientLogger(every=5)) == []
    if hasattr(tf.keras, "ops"):
        model = linear_model()
        model.compile(tf.keras.optimizers.SGD(gradient_accumulation_steps=2), "mse")
        assert warnings_of_fit(model, GradientLogger(unit="step"), batch_size=2) == []
        model.compile(tf.keras.optimizers.LossScaleOptimizer(tf.keras.optimizers.SGD()), "mse")
        model.set_weights([w * np.nan for w in model.get_weights()])
        assert "saw no optimizer update" in warnings_of_fit(model, GradientLogger(unit="step"))[0]


class WithoutCall(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.inner, self.own_optimizer = linear_model(), tf.keras.optimizers.SGD(0.1)

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.abs(self.inner(data[0]) - data[1] - 9))
        weights = self.inner.trainable_weights
        self.own_optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return {"loss": loss}


def test_a_model_with_no_call_and_an_optimizer_of_its_own():
    for folder, batch in (("plain", ()), ("batch", (X, Y))):
        model = WithoutCall()
        model.compile()
        model.fit(X, Y, callbacks=[GradientLogger(*batch, log_dir=folder)], verbose=0)
        assert_logged(read_events(folder), "/kernel", -X.mean(0))


def test_steps_are_counted_with_several_in_one_call():
    if tf.__version__.startswith(("2.2.", "2.3.")):
        raise unittest.SkipTest("this release has no steps_per_execution")
    model = linear_model()
    model.compile("sgd", "mse", steps_per_execution=3)
    logger = GradientLogger(log_dir="logs", unit="step")
    model.fit(X, Y, batch_size=1, epochs=2, callbacks=[logger], verbose=0)
    assert all(sorted(steps) == [3, 6, 8, 11, 14, 16] for steps in read_events().values())


def test_loss_scaling_saves_small_gradients_and_is_taken_out_again():
    if not hasattr(tf.keras.mixed_precision, "LossScaleOptimizer"):
        raise unittest.SkipTest("this release has no LossScaleOptimizer")
    policy = tf.keras.mixed_precision.Policy("mixed_float16")
    for folder, batch in (("plain", ()), ("batch", (X, Y))):
        model = linear_model(layers.Dense(1, name="half", dtype=policy), kernel_initializer="ones")
        optimizer = tf.keras.mixed_precision.LossScaleOptimizer(tf.keras.optimizers.SGD(0.1))
        model.compile(optimizer, lambda truth, predicted: 1e-8 * tf.reduce_mean(predicted))
        model.fit(X, Y, callbacks=[GradientLogger(*batch, log_dir=folder)], verbose=0)
        events = read_events(folder)
        (tag,) = [t for t in events if t.startswith("gradient_norms/") and t.endswith("half/bias")]
        np.testing.assert_allclose(events[tag][0], 1e-8, rtol=0.01)


def test_it_refuses_at_the_start_without_tensorboard():
    def missing(*arguments, **options):
        raise ImportError("TensorBoard is not installed")

    tf.summary.scalar = missing
    with np.testing.assert_raises_regex(ImportError, "pip install tensorboard"):
        GradientLogger(log_dir="logs")
