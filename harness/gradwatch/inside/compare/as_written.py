"""A run with its graphs left alone, or all eager, that sums up each line's first gradient."""

from typing import Any, Callable, Dict, List, Sequence

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.listener import Action, Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import user_place
from gradwatch.inside.intercept.tensors import copied_after, dense_part
from gradwatch.inside.recording import Recorder
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.protocol.messages import Compared, Comparing, FirstGradient, ScriptReport

_PROJECTIONS = 4


class AsWritten(Recorder):
    def __init__(
        self, steps: int, on_news: Callable[[], None], stop: Callable[[], None], how: Comparing
    ) -> None:
        self._first: Dict[object, FirstGradient] = {}
        super().__init__(steps, on_news, stop)
        if how.is_eager:
            tf_private.run_functions_eagerly(Patches(), lambda is_wanted: None)

    def report(self) -> ScriptReport:
        return super().report()._replace(compared=Compared(first=tuple(self._first.values())))

    def gradients_asked(self, request: Request, compute: Action) -> Any:
        result, place = super().gradients_asked(request, compute), user_place()
        pairs = zip(request.sources, tf_private.flatten(result))
        reached = [pair for pair in pairs if dense_part(pair[1]) is not None]
        # AutoGraph hides the lines inside a function, so there each request stands for itself.
        key = place if tf.executing_eagerly() else object()
        if request.is_jacobian or not reached or place is None or key in self._first:
            return result
        if not tf.executing_eagerly() and tf_private.is_building_for_xla():
            return result
        sources, gradients = zip(*reached)
        groups = [[dense_part(each) for each in request.targets], sources, gradients]
        parts = [[tf.convert_to_tensor(x) for x in group if x is not None] for group in groups]

        def note(*values: Any) -> bool:
            if key not in self._first:
                rest = iter(values)
                sums = [_summary([np.asarray(next(rest)) for _ in part]) for part in parts]
                self._first[key] = FirstGradient(place.shown_file, place.line, *sums)
            return True

        tensors = [tf.stop_gradient(tensor) for part in parts for tensor in part]
        if tf.executing_eagerly():
            note(*tensors)
            return result
        return copied_after(tf_private.python_op(note, tensors), result)


def _summary(arrays: Sequence[Array]) -> List[float]:
    """The norm, and projections on directions that are the same in every run."""
    sums, generator = np.zeros(1 + _PROJECTIONS), np.random.RandomState(0)
    for array in arrays:
        for part in (array.real, array.imag) if np.iscomplexobj(array) else (array,):
            flat = part.astype(float).ravel()
            sums += [flat @ flat, *(flat @ generator.randn(flat.size) for _ in range(_PROJECTIONS))]
    return [float(np.sqrt(sums[0])), *map(float, sums[1:])]


observe_script = AsWritten
