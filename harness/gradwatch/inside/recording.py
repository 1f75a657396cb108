"""The status of each gradient that a tape, tf.gradients or an optimizer sees."""

import threading
from collections import Counter
from typing import Any, Callable, Dict, List, Optional, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.interceptor import Interceptor
from gradwatch.inside.intercept.listener import Action, Listener, Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import Place, name_of, user_place
from gradwatch.inside.intercept.tensors import copied_after, dense_part
from gradwatch.shared.numeric.status import status_of
from gradwatch.shared.protocol.messages import ScriptReport, SeenGradient

Call = Tuple[str, Optional[Place], Tuple[str, ...]]
# Over many steps the last of these wins: one NaN matters, and one zero does not.
_LEAST_TELLING_FIRST = ("symbolic", "zero", "ok", "inf", "nan", "none")


class Recorder(Listener):
    def __init__(
        self, steps: Optional[int], on_news: Callable[[], None], on_limit: Callable[[], None]
    ) -> None:
        self._limit, self._on_news, self._on_limit = steps, on_news, on_limit
        self._statuses: Dict[Call, List[str]] = {}
        self._evaluations: Dict[Any, int] = Counter()
        self._frozen: Dict[Call, List[int]] = {}
        self._guard = threading.RLock()
        Interceptor(self, Patches())

    def report(self) -> ScriptReport:
        gradients = [
            SeenGradient(
                api,
                place.file if place else None,
                place.line if place else None,
                index,
                names[index],
                status,
                index in self._frozen[api, place, names],
            )
            for (api, place, names), statuses in self._statuses.items()
            for index, status in enumerate(statuses)
        ]
        return ScriptReport(max(self._evaluations.values(), default=0), tuple(gradients))

    def gradients_asked(self, request: Request, compute: Action) -> Any:
        return (
            compute() if request.is_jacobian else self._see(request.api, compute(), request.sources)
        )

    def gradients_applied(
        self, optimizer: Any, gradients: List[Any], variables: List[Any], apply: Callable[..., Any]
    ) -> Any:
        return apply(self._see("optimizer", gradients, variables))

    def _see(self, api: str, nested: Any, sources: List[Any]) -> Any:
        """Returns the gradients; in a graph, as copies that report their values when it runs."""
        gradients = tf_private.flatten(nested)
        if len(sources) != len(gradients):
            sources = [None] * len(gradients)
        names = tuple(name_of(source, index) for index, source in enumerate(sources))
        call = (api, user_place(), names)
        # Beside others that train, a frozen weight's None is as it should be.
        frozen = [i for i, source in enumerate(sources) if not getattr(source, "trainable", True)]
        self._frozen[call] = frozen if any(g is not None for g in gradients) else []
        tensors = {index: dense_part(gradient) for index, gradient in enumerate(gradients)}
        tensors = {index: tensor for index, tensor in tensors.items() if tensor is not None}
        statuses = ["none" if gradient is None else "symbolic" for gradient in gradients]

        def evaluate(*values: Any) -> bool:
            with self._guard:
                if self._evaluations[call] == self._limit:
                    self._on_limit()
                self._evaluations[call] += 1
                for index, value in zip(tensors, values):
                    statuses[index] = status_of(value)
                self._note(call, statuses)
            return True

        if tf.executing_eagerly():
            tensors = {i: t for i, t in tensors.items() if isinstance(t, tf_private.EagerTensor)}
            evaluate(*(np.asarray(tensor.numpy()) for tensor in tensors.values()))
            return nested
        self._note(call, statuses)
        if not tensors or tf_private.is_building_for_xla():
            return nested
        reported = tf_private.python_op(evaluate, [tf.stop_gradient(t) for t in tensors.values()])
        return copied_after(reported, nested)

    def _note(self, call: Call, statuses: List[str]) -> None:
        earlier = self._statuses.get(call)
        pairs = zip(earlier or statuses, statuses)
        self._statuses[call] = [max(pair, key=_LEAST_TELLING_FIRST.index) for pair in pairs]
        if self._statuses[call] != earlier:
            self._on_news()


observe_script = Recorder
