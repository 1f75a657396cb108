"""Notice a `fit` that has a compiled loss, but data with no targets to give it."""

from typing import Any, Callable

from gradwatch.inside.intercept.keras_private import is_library_code
from gradwatch.inside.intercept.listener import Action
from gradwatch.inside.intercept.places import user_place
from gradwatch.inside.trace.training import Trace


def run_fit(trace: Trace, model: Any, x: Any, y: Any, fit: Action) -> Any:
    """Before 2.2 there is no `train_step` to look into, and Keras rejects some data ahead of it."""
    is_readable = hasattr(x, "element_spec") or hasattr(x, "shape") or isinstance(x, dict)
    trace.fit_without_targets, trace.has_fit_raised = None, False
    if y is None and is_readable:
        note_batch(trace, model, getattr(x, "element_spec", x))
    try:
        result = fit()
    except Exception:
        trace.has_fit_raised = True
        raise
    trace.fit_without_targets = None
    return result


def note_batch(trace: Trace, model: Any, batch: Any) -> None:
    has_targets = isinstance(batch, tuple) and len(batch) > 1 and batch[1] is not None
    step: Callable[..., Any] = getattr(type(model), "train_step", type(model).fit)
    needs_targets = is_library_code(step) and bool(getattr(model, "loss", None))
    trace.fit_without_targets = user_place() if needs_targets and not has_targets else None
