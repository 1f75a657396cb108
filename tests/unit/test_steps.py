"""The one definition of a step."""

from gradwatch.inside.trace.steps import MOST_REQUESTS_PER_STEP, StepCounter


def requests_allowed(counter, every, inner=0):
    """Run a loop that updates once in `every` requests, each after some inner ones."""
    for number in range(1, 1000):
        allowed = [counter.begin_request("inner", []) for _ in range(inner)]
        if not all(allowed) or not counter.begin_request("outer", [7]):
            return number - 1
        counter.note_gradients([7])
        if every and number % every == 0:
            counter.note_update([7])
            counter.note_update([7])
    raise AssertionError("it never stopped")


def test_a_step_is_an_update_however_many_requests_lead_to_it():
    counter = StepCounter(3, lambda: False)
    assert (requests_allowed(counter, every=2), counter.count) == (6, 3)


def test_without_any_update_each_request_is_a_step():
    counter = StepCounter(3, lambda: False)
    assert (requests_allowed(counter, every=None), counter.count) == (3, 3)


def test_waiting_for_a_first_update_lets_inner_gradients_through():
    counter = StepCounter(3, lambda: not counter.has_updates)
    assert (requests_allowed(counter, every=1, inner=10), counter.count) == (3, 3)


def test_waiting_has_a_bound():
    assert requests_allowed(StepCounter(3, lambda: True), every=1) == 3 * MOST_REQUESTS_PER_STEP


def test_a_batch_of_fit_is_one_step_whatever_it_updates():
    counter = StepCounter(2, lambda: False)
    while counter.begin_batch(model=1):
        for _ in range(5):
            assert counter.begin_request("critic", [7], is_in_batch=True)
            counter.note_gradients([7])
            counter.note_update([7])
    assert (counter.count, counter.requests["critic"]) == (2, 10)
