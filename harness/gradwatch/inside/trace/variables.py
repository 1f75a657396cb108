"""Find the variables that end as NaN or infinite, moving statistics included.

The last update has no later step that would show it, and no gradient ever shows a statistic.
"""

import re
import weakref
from collections import deque
from typing import Any, Deque, Dict, List, NamedTuple, Optional, Set

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.listener import Request
from gradwatch.inside.intercept.places import Place, frames, is_user_file, name_of, user_place
from gradwatch.inside.intercept.tensors import eager_tensor_in, variable_key, viewed
from gradwatch.inside.trace.subscriber import Subscriber
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.trace.training import GradientRecord, NonFiniteVariable

_MOST_KEPT_ALIVE = 2000


class _Watched(NamedTuple):
    reference: Any
    name: str
    made_at: Optional[Place]
    # A plain variable may be set to infinity on purpose, as the best loss so far is.
    may_be_infinite: bool = False


class FinalValues(Subscriber):
    """Fills in the trace's `non_finite_variables`. Call `refresh` before reading them."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._watched: Dict[Optional[int], _Watched] = {}
        self._trained: Set[Optional[int]] = set()
        # A model in a function's local names is gone before the script ends. So the variables of
        # the model that trains now, and those made since it began, are kept alive here.
        self._current: List[Any] = []
        self._newer: Deque[Any] = deque(maxlen=_MOST_KEPT_ALIVE)

    def refresh(self) -> None:
        if not tf.executing_eagerly():
            return
        found = self._tracer.trace.non_finite_variables
        broken: Dict[str, NonFiniteVariable] = {}
        for key, (reference, name, made_at, may_be_infinite) in list(self._watched.items()):
            variable = reference()
            if variable is None:
                self._watched.pop(key, None)
            elif self._is_broken(variable, may_be_infinite):
                broken[name] = NonFiniteVariable(made_at, was_trained=key in self._trained)
            else:
                found.pop(name, None)
        # Several variables may have one name, and a finite one must not hide a broken one.
        found.update(broken)

    def variable_made(self, variable: Any) -> None:
        if not _is_readable(variable) or not tf.executing_eagerly():
            return
        name, place, is_plain = "", user_place(), True
        for frame in frames():
            maker = frame.f_locals.get("self")
            if keras_private.is_a(maker, "Optimizer", "Metric", "LossScale"):
                return
            if is_user_file(frame.f_code.co_filename):
                break
            if keras_private.is_a(maker, "Variable"):
                name = name or getattr(maker, "path", "")
            elif keras_private.is_a(maker, "Layer"):
                place = self._tracer.keras_objects.made_at(maker) or place
                is_plain = False
                break
        if not self._is_broken(variable, may_be_infinite=False):
            assigned = re.match(r"([\w.]+) *= *tf\.Variable\(", place.source) if place else None
            name = name or (assigned[1] if assigned else name_of(variable))
            watched = _Watched(weakref.ref(variable), name, place, may_be_infinite=is_plain)
            self._watched[variable_key(variable)] = watched
            self._newer.append(variable)

    def gradients_computed(
        self, request: Request, gradients: List[Any], record: Optional[GradientRecord]
    ) -> List[Any]:
        keys = {variable_key(source): source for source in request.sources if _is_readable(source)}
        if keys and self._trained.isdisjoint(keys) and len(self._newer) > 1:
            # Another model begins to train, so the last one is looked at and then let go.
            with tf_private.outside_graphs():
                self.refresh()
            self._current = list(self._newer)
            self._newer.clear()
        for key, source in keys.items():
            if key not in self._trained:
                self._trained.add(key)
                self._watched[key] = _Watched(weakref.ref(source), name_of(source), user_place())
                self._newer.append(source)
        return gradients

    def _is_broken(self, variable: Any, may_be_infinite: bool) -> bool:
        with self._tracer.ops.muted():
            array = viewed(variable)
        return bool(np.isnan(array).any() if may_be_infinite else not np.isfinite(array).all())


def _is_readable(held: Any) -> bool:
    """True for a floating-point variable that has its value, unlike one of a TensorFlow 1 graph."""
    is_variable = hasattr(held, "assign") and eager_tensor_in(held) is not None
    return is_variable and bool(tf.as_dtype(held.dtype).is_floating)
