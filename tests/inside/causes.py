"""watch() names each cause at its line, which ends in the comment `lost`."""

import numpy as np
import tensorflow as tf

import gradwatch

NEEDS = "tensorflow>=2.1"
X = np.float32([[1.0, 2.0], [3.0, -4.0], [0.5, 0.1], [-1.0, 1.5]])
Y = np.float32([[1.0], [0.0], [1.0], [0.0]])


def finds(cause, variables=None, raises=False, case=None):
    def decorate(train):
        def test():
            raised = None
            with gradwatch.watch(quiet=True) as watching:
                try:
                    train()
                except Exception as error:
                    if not raises:
                        raise
                    raised = error
            seen = [str(finding) for finding in watching.findings + watching.undetermined]
            assert len(seen) == len(watching.findings) == 1, (seen, raised)
            (finding,) = watching.findings
            assert finding.cause == cause and finding.source.endswith("# lost"), seen
            assert finding.file == __file__
            assert variables in (None, finding.variables), seen
            assert case in (None, finding.case), seen
            assert finding.case is None or finding.workaround, seen

        return test

    return decorate


def small_model(*middle):
    dense = tf.keras.layers.Dense
    return tf.keras.Sequential([tf.keras.Input((2,)), dense(3), *middle, dense(1)])


def fit(model, loss="mse"):
    model.compile(optimizer="sgd", loss=loss)
    model.fit(X, Y, batch_size=2, verbose=0)


@finds("before_tape", ["w1", "w2"], case="tape/concat_outside_tape")
def test_an_op_before_the_tape_is_one_finding_for_both_variables():
    w1, w2 = tf.Variable([1.0]), tf.Variable([2.0])
    joined = tf.concat([w1, w2], 0)  # lost
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(joined * joined)
    tape.gradient(loss, [w1, w2])


@finds("before_tape", ["self.w"])
def test_an_op_in_a_constructor():
    class Scale(tf.Module):
        def __init__(self):
            self.w = tf.Variable(2.0)
            self.positive = tf.exp(self.w)  # lost

        def step(self):
            with tf.GradientTape() as tape:
                loss = self.positive * 3.0
            tape.gradient(loss, [self.w])

    Scale().step()


@finds("before_tape", case="keras/concat_in_build")
def test_an_op_in_build_under_fit():
    class Doubled(tf.keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(name="gain", shape=(3,), initializer="ones")
            self.twice = tf.concat([self.gain, self.gain], 0)  # lost

        def call(self, x):
            return x * self.twice[:3]

    fit(small_model(Doubled()))


@finds("after_tape")
def test_an_op_after_the_tape():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        errors = w * w
    loss = tf.reduce_mean(errors)  # lost
    tape.gradient(loss, w)


@finds("unwatched", ["image"])
def test_an_unwatched_tensor():
    image, w = tf.constant([1.0, 2.0]), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        scaled = image * w  # lost
        loss = tf.reduce_sum(scaled)
    tape.gradient(loss, [image, w])


@finds("detour")
def test_a_detour_through_numpy_beside_logging():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        out = w * 3.0
        print(out.numpy())
        values = out.numpy()  # lost
        clipped = np.clip(values, 0, 5)
        loss = tf.reduce_sum(tf.constant(clipped))
    tape.gradient(loss, w)


@finds("detour")
def test_a_detour_through_a_python_number():
    w, other = tf.Variable(2.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        scale = float(w * w)  # lost
        loss = other * scale
    tape.gradient(loss, [w, other])


@finds("detour")
def test_a_tensor_handed_straight_to_numpy():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        out = w * 3.0
        squares = np.square(out)  # lost
        loss = tf.reduce_sum(squares)
    tape.gradient(loss, w)


@finds("detour", case="function/numpy_function_no_gradient")
def test_a_detour_through_numpy_function():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        out = tf.numpy_function(np.cos, [w * 3.0], tf.float32)  # lost
        loss = tf.reduce_sum(out)
    tape.gradient(loss, w)


@finds("detour", raises=True)
def test_a_detour_in_a_loss_under_fit():
    def loss(truth, predicted):
        error = (truth - predicted).numpy()  # lost
        return tf.convert_to_tensor(np.abs(error).mean(axis=-1))

    fit(small_model(), loss)


@finds("no_derivative", raises=True, case="keras/argmax_in_loss")
def test_argmax_under_fit_behind_batch_normalization():
    def loss(truth, predicted):
        chosen = tf.argmax(predicted, axis=1)  # lost
        return tf.square(tf.cast(chosen, tf.float32) - truth[:, 0])

    fit(small_model(tf.keras.layers.BatchNormalization()), loss)


@finds("no_derivative")
def test_a_comparison_inside_a_function():
    w = tf.Variable([1.0, -2.0])

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            mask = w > 0  # lost
            loss = tf.reduce_sum(tf.cast(mask, tf.float32))
        return tape.gradient(loss, w)

    step()


@finds("no_derivative", case="tape/integer_cast")
def test_an_integer_cast():
    w = tf.Variable(2.5)
    with tf.GradientTape() as tape:
        whole = tf.cast(w, tf.int32)  # lost
        loss = tf.cast(whole, tf.float32) * 2.0
    tape.gradient(loss, w)


@finds("no_derivative", ["w"])
def test_stop_gradient():
    w, other = tf.Variable(2.5), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        held = tf.stop_gradient(w * 2.0)  # lost
        loss = held * other
    tape.gradient(loss, [w, other])


@finds("integer_variable")
def test_an_integer_variable():
    count = tf.Variable(3)  # lost
    with tf.GradientTape() as tape:
        loss = tf.cast(count, tf.float32) ** 2
    tape.gradient(loss, count)


@finds("assign")
def test_assign():
    w, state = tf.Variable(2.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        state.assign_add(w * w)  # lost
        loss = state * 2.0
    tape.gradient(loss, w)


@finds("new_variable")
def test_a_value_wrapped_in_a_new_variable():
    w = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        copy = tf.Variable(w * w)  # lost
        loss = copy * 2.0
    tape.gradient(loss, w)


@finds("unused", ["spare"])
def test_an_unused_variable_that_is_logged():
    w = tf.Variable(2.0)
    spare = tf.Variable(1.0)  # lost
    with tf.GradientTape() as tape:
        print((spare * 2.0).numpy())
        loss = w * 3.0
    tape.gradient(loss, [w, spare])


@finds("unused", ["spare"])
def test_an_accumulator_does_not_excuse_an_unused_variable():
    w = tf.Variable(2.0)
    spare = tf.Variable(1.0)  # lost
    with tf.GradientTape() as tape:
        loss = w * 3.0
    tape.gradient(loss, [w, spare])
    return [tf.zeros_like(variable) for variable in (w, spare)]


@finds("no_derivative", ["w"])
def test_zeros_do_not_excuse_a_lost_gradient():
    w = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        loss = tf.round(w)  # lost
    return tape.gradient(loss, w) or tf.zeros_like(w)


def test_advice_speaks_of_no_other_op():
    w = tf.Variable(2.0)
    with gradwatch.watch(quiet=True) as watching:
        scale = tf.exp(w)
        with tf.GradientTape() as tape:
            loss = scale * 3.0
        tape.gradient(loss, w)
    assert watching.findings[0].workaround == "Run it inside the tape, on every step."


@finds("unregistered_gradient", raises=True)
def test_an_op_with_no_registered_gradient():
    image = tf.Variable(tf.ones([1, 2, 2, 3]) / 2)
    with tf.GradientTape() as tape:
        turned = tf.image.adjust_hue(image, 0.1)  # lost
        loss = tf.reduce_sum(turned)
    tape.gradient(loss, image)


@finds("no_targets", raises=True, case="data/targets_in_dict")
def test_fit_with_no_targets():
    model = small_model()
    model.compile(optimizer="sgd", loss="mse")
    model.fit(tf.data.Dataset.from_tensor_slices(X).batch(2), verbose=0)  # lost


@finds("non_finite", case="numeric/sqrt_at_zero")
def test_the_first_backward_step_that_is_not_finite():
    w = tf.Variable([0.0, 1.0])
    with tf.GradientTape() as tape:
        squares = w * w
        lengths = tf.sqrt(squares)  # lost
        loss = tf.reduce_sum(lengths + 1.0)
    tape.gradient(loss, w)


@finds("non_finite")
def test_nan_in_a_loss_under_fit():
    def loss(truth, predicted):
        gap = predicted - predicted
        return tf.sqrt(gap * gap)  # lost

    fit(small_model(), loss)


@finds("backward_error", raises=True)
def test_an_exception_in_the_backward_pass():
    @tf.custom_gradient
    def shaky(x):
        return x * 2.0, lambda upstream: tf.reshape(upstream, [7])

    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        doubled = shaky(w * 1.0)  # lost
        loss = tf.reduce_sum(doubled)
    tape.gradient(loss, w)
