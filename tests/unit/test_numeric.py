"""The numeric core catches each planted fault, passes each right twin, and does not guess."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradwatch.shared.numeric.differences import random_like, true_gradient
from gradwatch.shared.numeric.members import gather, judge, show
from gradwatch.shared.numeric.reference import Reference
from gradwatch.shared.numeric.sampling import Slopes
from gradwatch.shared.numeric.tolerances import DOUBLE, SINGLE

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)
seeds = st.integers(0, 2**31)
SIZE = 6


def one_entry_off(gradient):
    return gradient * np.where(np.arange(SIZE) == np.abs(gradient).argsort()[SIZE // 2], 1.5, 1)


# From the true Jacobian and a cotangent, to a gradient.
FAULTS = {
    "sign": lambda jacobian, w: -jacobian.conj().T @ w,
    "factor": lambda jacobian, w: 1.01 * jacobian.conj().T @ w,
    "transpose": lambda jacobian, w: jacobian.conj() @ w,
    "permutation": lambda jacobian, w: jacobian.conj().T @ w[::-1],
    "one entry": lambda jacobian, w: one_entry_off(jacobian.conj().T @ w),
    "zero": lambda jacobian, w: 0 * w,
    "no conjugate": lambda jacobian, w: jacobian.T @ w,
}


def problem(seed, dtype):
    """sin(A x), its point, its Jacobian there, and a cotangent."""
    random = np.random.RandomState(seed)
    matrix = random_like(np.zeros((SIZE, SIZE), dtype), random) / SIZE
    point, cotangent = (random_like(np.zeros(SIZE, dtype), random) for _ in range(2))
    jacobian = np.cos(matrix @ point)[:, None] * matrix
    return lambda x: np.sin(x @ matrix.T), point, jacobian, cotangent


def by_reference(function, point, cotangent, claim, precision=DOUBLE):
    direction = random_like(point, np.random.RandomState(1))
    reference = Reference(function, point[None], [slice(None)], cotangent, direction, precision)
    reference.screen(0, claim[None])
    return reference.judge_gradients(0, claim[None], [0], precision)[0].outcome


def by_sampling(function, point, cotangent, claim, precision=DOUBLE):
    return Slopes(function, point, function(point), cotangent, precision).judge(claim, 8, None)[0]


each_judge = pytest.mark.parametrize("judged", [by_reference, by_sampling])


@each_judge
@pytest.mark.parametrize("dtype", [float, complex])
@seeded
@given(seeds)
def test_each_fault_is_caught_and_its_twin_passes(judged, dtype, seed):
    function, point, jacobian, cotangent = problem(seed, dtype)
    assert judged(function, point, cotangent, jacobian.conj().T @ cotangent) == "ok"
    for name, fault in FAULTS.items():
        if dtype is complex or name != "no conjugate":
            outcome = judged(function, point, cotangent, fault(jacobian, cotangent))
            assert outcome in ("wrong", "zero"), name


@each_judge
@seeded
@given(seeds)
def test_rounding_in_float32_is_no_fault(judged, seed):
    function, point, jacobian, cotangent = problem(seed, float)

    def rounded(x):
        return function(x.astype("float32")).astype("float32").astype(float)

    assert judged(rounded, point, cotangent, jacobian.T @ cotangent, SINGLE) == "ok"
    assert judged(rounded, point, cotangent, -jacobian.T @ cotangent, SINGLE) == "wrong"


@seeded
@given(seeds)
def test_the_error_bar_holds_the_true_gradient_and_is_tight(seed):
    function, point, jacobian, cotangent = problem(seed, float)
    found = true_gradient(lambda xs: function(np.array(xs)), point, cotangent, DOUBLE)
    assert found.admits(jacobian.T @ cotangent) and found.error.max() < 1e-8


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "function",
    [np.abs, np.sign, np.sqrt, np.cbrt, np.reciprocal, lambda x: np.sort(x)[..., [1, 1, 1]]],
    ids=["kink", "jump", "edge", "vertical", "pole", "median of ties"],
)
def test_there_is_no_truth_where_a_function_is_not_smooth(function):
    for claim in (np.full(3, 0.25), np.full(3, np.nan)):
        assert by_reference(function, np.zeros(3), np.array([1.0, -0.5, 1.25]), claim) == ""


def outcome(observed, expected=None):
    return judge(gather(observed), None if expected is None else gather(expected))


@seeded
@given(st.lists(st.sampled_from([list, tuple, iter, lambda m: dict(enumerate(m))]), max_size=4))
def test_a_bad_member_shows_at_any_depth(containers):
    for member, wanted in ((None, "none"), (np.zeros(2), "zero"), (np.ones(2), "ok")):
        for container in containers:
            member = container([np.ones(2), member])
        assert outcome(member) == wanted


@seeded
@given(st.integers(-30, 30))
def test_the_tolerance_follows_the_size_of_what_is_expected(exponent):
    size = 10.0**exponent
    assert outcome(np.float32([size, 2 * size]), [size, 2 * size]) == "ok"
    assert outcome(np.float32([size, -2 * size]), [size, 2 * size]) == "wrong"


def test_where_zeros_are_expected_the_tolerance_is_absolute():
    assert outcome(np.float32([1e-7]), [0.0]) == "ok"
    assert outcome(np.float32([1e-5]), [0.0]) == "wrong"


def test_complex_values_beyond_any_magnitude_are_shown():
    values = np.array([1.5e308 + 1.5e308j, complex(np.nan, np.nan), 2j])
    assert show(values) == "[1.5e+308+1.5e+308j, nan+nanj, 0+2j]"
