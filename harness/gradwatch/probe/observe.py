"""Give each returned entry a status, and the variant an outcome."""

from collections.abc import Mapping
from typing import Any, Dict, Optional

import numpy as np

from gradwatch.probe.values import NoValue, is_numeric, to_array, widen

_PRECEDENCE = ("missing", "none", "symbolic", "unmet", "nan", "inf", "zero", "wrong", "ok")
# (rtol, atol) by the observed dtype; the others get float64's.
_TOLERANCES = {
    "bfloat16": (5e-2, 1e-2),
    "float16": (1e-2, 1e-3),
    "float32": (1e-4, 1e-6),
    "complex64": (1e-4, 1e-6),
    "float64": (1e-6, 1e-9),
}
_SHOWN_VALUES = 12
# Beside the largest value, anything this much smaller is rounding noise.
_NOISE = 1e-6


def as_entries(returned: Any) -> Dict[str, Any]:
    if isinstance(returned, Mapping):
        return {str(name): value for name, value in returned.items()}
    return {"gradient": returned}


def observe(
    returned: Dict[str, Any], expected: Dict[str, Any], rtol: Optional[float], atol: Optional[float]
) -> Dict[str, Any]:
    entries = {name: "missing" for name in expected if name not in returned}
    values = {}
    for name, value in returned.items():
        try:
            array = to_array(value)
        except NoValue as absent:
            entries[name] = absent.status
            continue
        truth = None if expected.get(name) is None else to_array(expected[name])
        entries[name] = status_of(array, truth, rtol, atol)
        if entries[name] not in ("ok", "unmet"):
            values[name] = {"observed": _show(array), "expected": _show(truth)}
    return {
        "outcome": min(entries.values(), key=_PRECEDENCE.index, default="missing"),
        "entries": dict(sorted(entries.items())),
        "values": dict(sorted(values.items())),
    }


def status_of(
    array: Any, truth: Any = None, rtol: Optional[float] = None, atol: Optional[float] = None
) -> str:
    if array.dtype.kind == "b":
        return "ok" if array.all() else "unmet"
    if not is_numeric(array) or not (truth is None or is_numeric(truth)):
        return "ok" if truth is None or np.array_equal(array, truth) else "wrong"
    default_rtol, default_atol = _TOLERANCES.get(array.dtype.name, _TOLERANCES["float64"])
    array, truth = widen(array), None if truth is None else widen(truth)
    for status, test in (("nan", np.isnan), ("inf", np.isinf)):
        if test(array).any() and (truth is None or not test(truth).any()):
            return status
    if array.size and not array.any() and (truth is None or truth.any()):
        return "zero"
    if truth is None:
        return "ok"
    rtol, atol = default_rtol if rtol is None else rtol, default_atol if atol is None else atol
    same = array.shape == truth.shape and np.allclose(array, truth, rtol, atol, equal_nan=True)
    return "ok" if same else "wrong"


def _show(array: Any) -> Optional[str]:
    if array is None:
        return None
    flat = array.ravel()[:_SHOWN_VALUES]
    if is_numeric(array):
        flat = widen(flat)
        largest = max(np.abs(flat[np.isfinite(flat)]), default=0)
        shown = [f"{0 if abs(x) < largest * _NOISE else x + 0:.4g}" for x in flat.tolist()]
    else:
        shown = [type(x).__name__ if array.dtype.kind == "O" else repr(x) for x in flat.tolist()]
    if array.ndim == 0:
        return shown[0]
    text = "[" + ", ".join(shown + ["..."] * (array.size > _SHOWN_VALUES)) + "]"
    return text if array.ndim == 1 else f"{text} of shape {array.shape}"
