"""Gradients that are finite and not zero, and wrong."""

from typing import Iterator, Optional

from gradwatch.inside.trace.facts.derivatives import (
    Comparison,
    CustomGradient,
    DerivativeFacts,
    Disagreement,
)
from gradwatch.inside.trace.training import Trace
from gradwatch.inside.why.rule import Diagnosis, Rule, diagnose

# A body with one of these has no useful derivative, so its custom gradient is a surrogate.
_STEPWISE = ("Round", "Rint", "Floor", "Ceil", "Sign", "Arg", "OneHot", "FakeQuant", "StopGrad")
# In a body these make a kink. In a gradient function they clip, mask or normalise.
_CHOOSING = ("Max", "Min", "Clip", "Select", "Greater", "Less", "Abs", "Relu", "Sign", "TopK")
_MIXING = ("Sum", "Mean", "Softmax", "MatMul", "BatchMatMul", "Conv", "Einsum", "Cumsum")
# No surrogate points the wrong way in this share of its entries.
_OPPOSED = 0.25
_COUPLED = 1e-3


class WrongCustomGradient(Rule):
    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        for custom in list(trace.facts(DerivativeFacts).custom):
            if custom.skipped_for:
                name, keyword = custom.name, custom.skipped_for[0]
                yield diagnose("custom_gradient_skipped", custom.called_at, name=name, key=keyword)
            elif custom.ignores_upstream:
                note = next((_confirmed(each.slopes) for each in custom.comparisons), None)
                place, name = custom.returns_at, custom.name
                yield diagnose("wrong_gradient", place, "upstream", note=note, name=name)
            else:
                yield from filter(None, (_judged(custom, each) for each in custom.comparisons))


class WrongOpGradient(Rule):
    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        facts = trace.facts(DerivativeFacts)
        for op, slopes in list(facts.wrong_ops):
            yield diagnose("wrong_gradient", op.written.place, op=op, note=_confirmed(slopes))
        for op, details, probed in list(facts.wrong_under_xla):
            note = "On a small example, XLA cannot compile it."
            if probed is not None:
                note = f"On a small example, XLA gives {_shown(probed.given)} for"
                note += f" {_shown(probed.right)}."
            yield diagnose("xla_gradient", op.place, *details, op=op, note=note)


class CoupledRows(Rule):
    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        for place, coupling in list(trace.facts(DerivativeFacts).coupling.items()):
            if coupling > _COUPLED:
                yield diagnose("coupled_rows", place, coupling=coupling)


class RecomputedDifferently(Rule):
    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        facts = trace.facts(DerivativeFacts)
        yield from (diagnose("recomputed_weights", place) for place in list(facts.made_again))
        yield from (diagnose("recomputed_draw", place) for place in list(facts.drawn_again))


class WrongForwardMode(Rule):
    def at_end(self, trace: Trace) -> Iterator[Diagnosis]:
        facts = trace.facts(DerivativeFacts)
        for kind, found in (("custom", facts.forward_custom), ("nested", facts.forward_nested)):
            for place, slopes in list(found.items()):
                given, right = map(_shown, slopes)
                yield diagnose("forward_mode", place, kind, given=given, right=right)


def _judged(custom: CustomGradient, found: Comparison) -> Optional[Diagnosis]:
    """Return None for what people do on purpose: pass through, reverse, clip or smooth."""
    forward, backward = custom.forward_ops, custom.backward_ops
    if found.is_identity or any(name.startswith(_STEPWISE) for name in forward):
        return None
    if found.passes_through and any(name.startswith(_MIXING) for name in forward):
        return None
    is_smooth = not any(name.startswith(_CHOOSING) for name in (*forward, *backward))
    # A gradient function that divides by a norm of its result clips or normalises it.
    is_normalised = not backward.isdisjoint(("Sum", "Mean")) and found.factor is not None
    place, name, note = custom.returns_at, custom.name, _confirmed(found.slopes)
    if found.opposed >= _OPPOSED or (is_smooth and not found.factor and not found.passes_through):
        return diagnose("wrong_gradient", place, "custom", note=note, name=name)
    if is_smooth and found.factor and abs(found.factor - 1) > 0.1 and not is_normalised:
        scaled = diagnose("wrong_gradient", place, "scaled", name=name, factor=found.factor)
        return scaled.about(None, is_remark=True)
    return None


def _confirmed(slopes: Disagreement) -> str:
    given, right = map(_shown, slopes)
    return f"Along one direction it gives a slope of {given}, and finite differences give {right}."


def _shown(number: complex) -> str:
    return f"{number if number.imag else number.real:.3g}"
