"""The one vocabulary for what happened to a gradient. It needs no NumPy, so it loads at once."""

from typing import Iterable

# In order of precedence.
OUTCOMES = (
    "unsupported",
    "timeout",
    "crash",
    "raises",
    "missing",
    "none",
    "symbolic",
    "unmet",
    "nan",
    "inf",
    "zero",
    "wrong",
    "ok",
)
FAILING = OUTCOMES[1:-1]
# In the sweep, TensorFlow's clear word that it has no such gradient.
UNIMPLEMENTED = "unimplemented"
MODES = ("reverse", "graph", "xla", "forward", "second")
# The sweep's points at which an argument is one round number.
ROUND_VALUES = {"zero": 0, "one": 1, "two": 2, "half": 0.5, "minus_one": -1}
# A wide dtype comes before the narrow ones that are compared with it.
DTYPES = ("float64", "float32", "float16", "bfloat16", "complex128")
# Nothing raises, no value looks broken, and training goes wrong.
SILENT = ("wrong", "zero", "missing", "unmet")
# The quieter a failure, the more it costs to find.
_QUIETEST_FIRST = (*SILENT, "none", "nan", "inf", "symbolic")
# What is bad in a gradient whose true value nobody knows, and the words for it.
SYMPTOMS = {
    "none": "no gradient",
    "nan": "NaN or infinite gradient",
    "inf": "NaN or infinite gradient",
    "zero": "zero gradient",
}


def worst(outcomes: Iterable[str]) -> str:
    """Of nothing at all, `missing`."""
    return min(outcomes, key=OUTCOMES.index, default="missing")


def loudness(outcome: str) -> int:
    """A key that sorts the failures that are hardest to notice first."""
    return _QUIETEST_FIRST.index(outcome) if outcome in _QUIETEST_FIRST else len(_QUIETEST_FIRST)
