"""Notice a `fit` that has a compiled loss, but data with no targets to give it.

Some losses need no targets, so this explains a failure and is not one by itself.
"""

from typing import Any, Optional

from gradwatch.inside.intercept.keras_private import is_library_code
from gradwatch.inside.intercept.places import user_place
from gradwatch.inside.why.cause import Cause


def missing_in_data(model: Any, x: Any, y: Any) -> Optional[Cause]:
    """Before 2.2 there is no train_step to look into, and some data is rejected ahead of it."""
    is_readable = hasattr(x, "element_spec") or hasattr(x, "shape") or isinstance(x, dict)
    is_unlabelled = y is None and is_readable
    return missing_in_batch(model, getattr(x, "element_spec", x)) if is_unlabelled else None


def missing_in_batch(model: Any, batch: Any) -> Optional[Cause]:
    has_targets = isinstance(batch, tuple) and len(batch) > 1 and batch[1] is not None
    if has_targets or has_own_step(model) or not getattr(model, "loss", None):
        return None
    explanation = "fit got no targets; each batch must be a tuple (inputs, targets)"
    return Cause("no_targets", user_place(), explanation)


def has_own_step(model: Any) -> bool:
    return hasattr(model, "train_step") and not is_library_code(type(model).train_step)
