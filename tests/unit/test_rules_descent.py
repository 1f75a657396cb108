"""The rules on steps that cannot learn and on wrong gradients, on facts written by hand."""

import math

import pytest
from traces import Run

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.source.loops import planned_rounds
from gradwatch.inside.source.purity import only_computes
from gradwatch.inside.trace.facts.derivatives import (
    Comparison,
    CustomGradient,
    DerivativeFacts,
    Disagreement,
)
from gradwatch.inside.trace.facts.descent import (
    Descent,
    DescentFacts,
    EqualUnits,
    Fading,
    Forecast,
    Initializer,
    Rehearsal,
    SmallerUpdate,
)
from gradwatch.inside.why.rules import derivatives, descent

HERE = Place("train.py", 3)
SLOPES = Disagreement(1.0, 2.0)


def rehearsal(*losses, start=1.0):
    """The last loss lasts until step 60."""
    return Rehearsal(start, [*losses, *[losses[-1]] * (12 - len(losses))], 60, 0.1)


def judged(rule, losses=(1.0, 40.0), **facts):
    """Return the causes of the findings, and those of the remarks."""
    run, seen = Run(rule), Descent(losses[0], is_fresh=True)
    vars(seen).update(losses=losses, peak=max(losses), place=HERE, rate=0.3, usual_rate=1e-3)
    vars(seen).update(facts)
    run.trace.facts(DescentFacts).descents.append(seen)
    return [[each[0] for each in run.findings(remarks)] for remarks in (False, True)]


@pytest.mark.parametrize(
    ("facts", "is_fault"),
    [
        ({"as_written": rehearsal(9, 1)}, True),
        ({"as_written": rehearsal(9, 0.6)}, False),
        ({"as_written": rehearsal(*(2.0**-n * 9000 for n in range(12)))}, False),
        ({"as_written": Rehearsal(1.0, [1.0] * 6, 30, 0.1)}, False),
        ({"as_written": rehearsal(9, 1), "is_fresh": False}, False),
        ({"as_written": rehearsal(9, 1), "slower": rehearsal(0.85)}, False),
        ({}, False),
        ({"dead": ["kernel"]}, True),
        ({"is_finite": False, "peak": 1e20}, True),
        ({"is_finite": False, "as_written": rehearsal(math.nan)}, False),
    ],
)
def test_a_rate_is_too_high_only_if_training_fails_and_a_lower_one_works(facts, is_fault):
    facts = {"slower": rehearsal(0.4), "smaller": SmallerUpdate(0.1, 0.8), **facts}
    assert judged(descent.RateTooHigh(), **facts)[0] == (["rate_too_high"] if is_fault else [])


@pytest.mark.parametrize(
    ("rate", "steps", "is_fault"),
    [(1e-7, 50, True), (1e-5, 50, False), (1e-5, 500, True), (1e-7, 10**6, False)],
)
def test_a_rate_is_too_low_only_for_the_length_of_the_run(rate, steps, is_fault):
    facts = {"as_written": rehearsal(0.999), "faster": rehearsal(0.4), "planned_steps": steps}
    assert bool(judged(descent.RateTooLow(), rate=rate, **facts)[0]) == is_fault


@pytest.mark.parametrize(
    ("rates", "planned", "verdict"),
    [
        ([(0, 0.1), (10, 1e-9)], 200, (1, 0)),
        ([(0, 0.0), (10, 0.0)], 200, (1, 0)),
        ([(0, 0.1), (5000, 1e-9)], 20000, (0, 1)),
        ([(0, 0.1), (190, 0.0)], 200, (0, 0)),
        ([(0, 0.1), (10, 0.0), (20, 0.1)], 200, (0, 0)),
        ([(0, 0.0), (10, 0.1)], 200, (0, 0)),
    ],
)
def test_a_schedule_is_spent_if_it_ends_early_and_for_good(rates, planned, verdict):
    run = Run(descent.RateSpent())
    run.trace.facts(DescentFacts).forecasts[HERE] = Forecast(HERE, rates, planned)
    assert (len(run.findings()), len(run.findings(remarks=True))) == verdict


def test_a_faint_gradient_is_a_fault_only_if_nothing_makes_up_for_it():
    faint = Fading("kernel", HERE, 1e-5, 1e-5, 1e-7, "sigmoids", 6, 0.3)
    cause, rule = ["vanishing_gradient"], descent.FadingGradient()
    assert judged(rule, fading=faint) == [cause, []]
    assert judged(rule, fading=faint._replace(update_share=0.5)) == [[], cause]
    assert judged(rule, fading=faint, planned_steps=10**8) == [[], cause]
    assert judged(rule, fading=faint._replace(remedied_share=2e-5)) == [[], []]


def test_climbing_is_a_fault_only_if_the_loss_is_an_error_to_be_fitted():
    assert judged(descent.UpdateUphill(), reversed=0.5, is_fitting=True)[0] == ["uphill_update"]
    assert judged(descent.UpdateUphill(), reversed=0.5)[0] == []


def test_identical_units():
    assert judged(descent.IdenticalUnits(), twins=[EqualUnits("k", HERE, 8)])[0] == [
        "identical_units"
    ]


def test_large_weights_take_the_blame_from_the_rate():
    facts = {"as_written": rehearsal(50, start=50), "slower": rehearsal(5, start=50)}
    facts["large_weights"] = Initializer("kernel", HERE, 20.0), rehearsal(0.4)
    assert judged(descent.LargeInitialWeights(), **facts) == [["large_weights"], []]
    assert judged(descent.RateTooHigh(), **facts) == [[], []]
    facts["as_written"] = rehearsal(20, start=50)
    assert judged(descent.LargeInitialWeights(), **facts) == [[], ["large_weights"]]


@pytest.mark.parametrize(
    ("forward", "backward", "found", "verdict"),
    [
        ("Tanh", "Mul", Comparison(SLOPES, None, 0.0), (1, 0)),
        ("Relu", "Mul", Comparison(SLOPES, -1.0, 1.0), (1, 0)),
        ("Tanh", "Mul", Comparison(SLOPES, 0.5, 0.0), (0, 1)),
        ("Tanh", "Minimum", Comparison(SLOPES, None, 0.0), (0, 0)),
        ("Round", "Mul", Comparison(SLOPES, None, 0.5), (0, 0)),
        ("Identity", "Neg", Comparison(SLOPES, -1.0, 1.0, is_identity=True), (0, 0)),
    ],
)
def test_a_custom_gradient_is_wrong_unless_it_is_a_surrogate(forward, backward, found, verdict):
    run, custom = Run(derivatives.WrongCustomGradient()), CustomGradient("f", HERE, HERE)
    vars(custom).update(forward_ops={forward}, backward_ops={backward}, comparisons=[found])
    run.trace.facts(DerivativeFacts).custom.append(custom)
    assert (len(run.findings()), len(run.findings(remarks=True))) == verdict


def test_what_a_second_computation_contradicts_is_named_at_its_line():
    ops = Run(derivatives.WrongOpGradient())
    ops.trace.facts(DerivativeFacts).wrong_under_xla.append((ops.op("Sqrt", line=3).op, (), SLOPES))
    rows = Run(derivatives.CoupledRows())
    rows.trace.facts(DerivativeFacts).coupling.update({HERE: 0.2, HERE._replace(line=4): 1e-6})
    again = Run(derivatives.RecomputedDifferently())
    again.trace.facts(DerivativeFacts).drawn_again.add(HERE)
    forward = Run(derivatives.WrongForwardMode())
    forward.trace.facts(DerivativeFacts).forward_nested[HERE] = SLOPES
    causes = ["xla_gradient", "coupled_rows", "recomputed_draw", "forward_mode"]
    assert [run.findings() for run in (ops, rows, again, forward)] == [[(c, 3, [])] for c in causes]


def test_only_a_function_without_side_effects_may_be_called_ahead():
    log, factor = [], 0.5

    def counting(epoch):
        nonlocal factor
        factor /= 2

    assert only_computes(lambda epoch, rate: rate * math.exp(-factor * epoch))
    assert not only_computes(lambda epoch: log.append(epoch))
    assert not only_computes(lambda epoch: counting(epoch))
    assert not only_computes(lambda epoch: open("rate.txt"))  # noqa: SIM115


def test_the_rounds_of_the_loops_around_a_line_are_read_from_the_source():
    epochs, batches = 3, [1, 2]
    for _ in range(epochs + 1):
        for _ in enumerate(batches):
            known = planned_rounds([], len)
    for _ in iter(batches):
        unknown = planned_rounds([], len)
    assert (known, unknown) == (8, None)
