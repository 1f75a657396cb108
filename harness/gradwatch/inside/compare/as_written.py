"""Run a script with its graphs left alone, or all eagerly, and summarise its first gradients."""

from typing import Any, Callable, Dict, List, Optional

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.listener import Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import user_place
from gradwatch.inside.intercept.tensors import copied_after, dense_part
from gradwatch.inside.recording import GradientStatuses
from gradwatch.inside.trace.subscriber import Subscriber
from gradwatch.inside.trace.training import GradientRecord
from gradwatch.shared.protocol.messages import Compared, Comparing, FirstGradient, ScriptReport
from gradwatch.shared.summaries import summarise


class FirstGradients(Subscriber):
    def __init__(
        self, steps: int, on_news: Callable[[], None], stop: Callable[[], None], how: Comparing
    ) -> None:
        self._first: Dict[object, FirstGradient] = {}
        self._statuses = GradientStatuses(steps, on_news, stop, self)
        if how.is_eager:
            tf_private.run_functions_eagerly(Patches(), lambda is_eager: None)

    def report(self) -> ScriptReport:
        """The findings of `try` are left out, since a snapshot must hold no name and no path."""
        compared = Compared(first=tuple(self._first.values()))
        return self._statuses.report()._replace(compared=compared, findings=())

    def gradients_computed(
        self, request: Request, gradients: List[Any], record: Optional[GradientRecord]
    ) -> List[Any]:
        place, is_eager = user_place(), tf.executing_eagerly()
        reached = [p for p in zip(request.sources, gradients) if dense_part(p[1]) is not None]
        # AutoGraph hides the lines inside a function, so in a graph every request is kept.
        key = place if is_eager else object()
        if request.is_jacobian or not reached or place is None or key in self._first:
            return gradients
        if not is_eager and tf_private.is_building_for_xla():
            return gradients
        groups = [map(dense_part, request.targets), *zip(*reached)]
        parts = [[tf.convert_to_tensor(x) for x in group if x is not None] for group in groups]

        def note(*values: Any) -> bool:
            if key not in self._first:
                rest = iter(values)
                joined = ([np.zeros(0), *(np.ravel(next(rest)) for _ in part)] for part in parts)
                summaries = [summarise(np.concatenate(arrays)).tolist() for arrays in joined]
                self._first[key] = FirstGradient(place.shown_file, place.line, *summaries)
            return True

        tensors = [tf.stop_gradient(tensor) for part in parts for tensor in part]
        if is_eager:
            note(*tensors)
            return gradients
        return list(copied_after(tf_private.python_op(note, tensors), gradients))


observe_script = FirstGradients
