"""The status of one array, by itself or beside its true value."""

from typing import Optional

import numpy as np

from gradwatch.shared.numeric.tolerances import Array, allowance, is_numeric, widen


def status_of(
    array: Array, truth: Array = None, rtol: Optional[float] = None, atol: Optional[float] = None
) -> str:
    if array.dtype.kind == "b":
        return _status_of_fact(array, truth)
    if not is_numeric(array) or not (truth is None or is_numeric(truth)):
        return "ok" if truth is None or np.array_equal(array, truth) else "wrong"
    if truth is None:
        return status_within(widen(array) if array.dtype.kind not in "fc" else array, None, 0)
    truth = widen(truth)
    return status_within(widen(array), truth, allowance(truth, array.dtype.name, rtol, atol))


def status_within(array: Array, truth: Array, allowed: Array) -> str:
    """Return the status of `array`, each of whose values may be `allowed` away from `truth`."""
    for status, test in (("nan", np.isnan), ("inf", np.isinf)):
        if test(array).any() and (truth is None or not test(truth).any()):
            return status
    if array.size and not array.any() and (truth is None or truth.any()):
        return "zero"
    if truth is None:
        return "ok"
    if array.shape != truth.shape:
        return "wrong"
    with np.errstate(invalid="ignore"):
        is_close = np.isfinite(truth) & (np.abs(array - truth) <= allowed)
    is_same = (array == truth) | (np.isnan(array) & np.isnan(truth))
    return "ok" if (is_close | is_same).all() else "wrong"


def _status_of_fact(fact: Array, truth: Array) -> str:
    if truth is None or (truth.dtype.kind == "b" and truth.all() and not fact.all()):
        return "ok" if fact.all() else "unmet"
    is_comparable = truth.shape in ((), fact.shape) and truth.dtype.kind in "biuf"
    return "ok" if is_comparable and (fact == truth).all() else "wrong"
