"""The status of each gradient that a tape, tf.gradients or an optimizer sees."""

import threading
from collections import Counter
from typing import Any, Callable, Dict, List, Optional, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.intercept import tf_private
from gradwatch.intercept.patches import Patches
from gradwatch.intercept.places import Place, is_library_arithmetic, name_of, user_place
from gradwatch.numeric.status import status_of
from gradwatch.protocol.messages import ScriptReport, SeenGradient

Call = Tuple[str, Optional[Place], Tuple[str, ...]]
# Over many steps the last of these wins: one NaN matters, and one zero does not.
_LEAST_TELLING_FIRST = ("symbolic", "zero", "ok", "inf", "nan", "none")


class Recorder:
    def __init__(
        self, steps: Optional[int], on_news: Callable[[], None], on_limit: Callable[[], None]
    ) -> None:
        self._limit, self._on_news, self._on_limit = steps, on_news, on_limit
        self._statuses: Dict[Call, List[str]] = {}
        self._evaluations: Dict[Any, int] = Counter()
        self._frozen: Dict[Call, List[int]] = {}
        self._is_applying = False
        self._guard = threading.RLock()
        self._patches = Patches()
        self._patches.wrap(tf.GradientTape, "gradient", self._tape_gradient)
        tf_private.wrap_symbolic_gradients(self._patches, self._symbolic_gradients)

    def notice_new_libraries(self) -> None:
        for optimizer in tf_private.library_classes("optimizer", "Optimizer", "apply_gradients"):
            self._patches.wrap(optimizer, "apply_gradients", self._apply_gradients)
        for optimizer in tf_private.library_classes("optimizer", "Optimizer", "apply"):
            self._patches.wrap(optimizer, "apply", self._apply)

    def summary(self) -> ScriptReport:
        gradients = [
            SeenGradient(
                api,
                *(place or (None, None)),
                index,
                names[index],
                status,
                index in self._frozen[api, place, names],
            )
            for (api, place, names), statuses in self._statuses.items()
            for index, status in enumerate(statuses)
        ]
        return ScriptReport(max(self._evaluations.values(), default=0), tuple(gradients))

    def _tape_gradient(
        self, original: Any, tape: Any, target: Any, sources: Any, *more: Any, **options: Any
    ) -> Any:
        gradients = original(tape, target, sources, *more, **options)
        if is_library_arithmetic():
            return gradients
        flat = tf_private.flatten(gradients)
        seen = self._see("GradientTape.gradient", flat, tf_private.flatten(sources))
        is_untouched = all(new is old for new, old in zip(seen, flat))
        return gradients if is_untouched else tf_private.pack_like(gradients, seen)

    def _symbolic_gradients(
        self, original: Any, ys: Any, xs: Any, *more: Any, **options: Any
    ) -> Any:
        gradients = original(ys, xs, *more, **options)
        if is_library_arithmetic():
            return gradients
        return self._see("tf.gradients", gradients, tf_private.flatten(xs))

    def _apply_gradients(
        self, original: Any, optimizer: Any, grads_and_vars: Any, *more: Any, **options: Any
    ) -> Any:
        pairs = list(grads_and_vars)

        def apply(gradients: List[Any]) -> Any:
            variables = [variable for _, variable in pairs]
            return original(optimizer, list(zip(gradients, variables)), *more, **options)

        return self._applying(apply, [pair[0] for pair in pairs], [pair[1] for pair in pairs])

    def _apply(
        self, original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None
    ) -> Any:
        """Keras 3's own entry, which `apply_gradients` calls."""
        variables = [None] * len(grads) if trainable_variables is None else trainable_variables
        return self._applying(
            lambda seen: original(optimizer, seen, trainable_variables), list(grads), variables
        )

    def _applying(self, apply: Callable[..., Any], gradients: List[Any], variables: Any) -> Any:
        if self._is_applying or len(gradients) != len(variables):
            return apply(gradients)
        self._is_applying = True
        try:
            return apply(self._see("optimizer", gradients, list(variables)))
        finally:
            self._is_applying = False

    def _see(self, api: str, gradients: List[Any], sources: List[Any]) -> List[Any]:
        """Returns the gradients; in a graph, as copies that report their values when it runs."""
        if len(sources) != len(gradients):
            sources = [None] * len(gradients)
        names = tuple(name_of(source, index) for index, source in enumerate(sources))
        call = (api, user_place(), names)
        # Beside others that train, a frozen weight's None is as it should be.
        frozen = [i for i, source in enumerate(sources) if not getattr(source, "trainable", True)]
        self._frozen[call] = frozen if any(g is not None for g in gradients) else []
        tensors = {index: _dense_part(gradient) for index, gradient in enumerate(gradients)}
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
            return gradients
        self._note(call, statuses)
        if not tensors or tf_private.is_building_for_xla():
            return gradients
        reported = tf_private.python_op(evaluate, [tf.stop_gradient(t) for t in tensors.values()])
        with tf.control_dependencies([reported]):
            return [_copy(g) if index in tensors else g for index, g in enumerate(gradients)]

    def _note(self, call: Call, statuses: List[str]) -> None:
        earlier = self._statuses.get(call)
        pairs = zip(earlier or statuses, statuses)
        self._statuses[call] = [max(pair, key=_LEAST_TELLING_FIRST.index) for pair in pairs]
        if self._statuses[call] != earlier:
            self._on_news()


observe_script = Recorder


def _dense_part(gradient: Any) -> Any:
    values = gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient
    is_numeric = isinstance(values, tf.Tensor) and (
        values.dtype.is_floating or values.dtype.is_complex
    )
    return values if is_numeric else None


def _copy(gradient: Any) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(
            tf.identity(gradient.values), gradient.indices, gradient.dense_shape
        )
    return tf.identity(gradient)
