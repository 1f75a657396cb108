"""Make input pipelines give their batches in order, and tell whether they draw random numbers."""

import re
import threading
from typing import Any, Callable, Optional

import tensorflow as tf

from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.import_hook import after_importing
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import frames
from gradwatch.inside.intercept.seeds import GeneratorStates

_RANDOM_OPS = re.compile(r"Random|Multinomial|TruncatedNormal|Stateful[NU]|Rng|SampleDistorted")
_POSITION_OF_SHUFFLE_IN_FIT = 8


class InputPipelines:
    """Turns off shuffling and parallel calls in `fit` and `tf.data`, and watches what remains."""

    def __init__(self, patches: Patches, on_element: Callable[[Any], Any]) -> None:
        """`on_element` gets each element that a dataset gives, and returns the one to use."""
        self._patches = patches
        self._runs_python = self.is_random = False
        self._states: Optional[GeneratorStates] = None
        self._has_drawn_in_fit: Optional[Callable[[], bool]] = None
        self._thread = threading.local()
        tf_private.report_graph_ops(patches, self._on_graph_op)
        tf_private.wrap_dataset_elements(patches, lambda original, it: on_element(original(it)))
        tf_private.wrap_python_ops(patches, self._python_op)
        patches.wrap(tf.data.Dataset, "shuffle", lambda original, dataset, *_, **__: dataset)
        patches.wrap(tf.data.Dataset, "map", _map_in_order)
        self._patch_fit()
        patches.on_undo(after_importing(("keras", "tf_keras"), self._patch_fit))

    @property
    def may_vary(self) -> bool:
        """Whether a pipeline runs Python or random ops, so that its batches need comparing."""
        return self._runs_python or self.is_random

    @property
    def is_running(self) -> bool:
        """Whether this thread is running a pipeline's Python function."""
        return getattr(self._thread, "is_running", False)

    def has_drawn(self) -> bool:
        """Return whether a pipeline has drawn from TensorFlow, NumPy or `random` so far."""
        if not self.is_random and self._has_drawn_in_fit is not None:
            self.is_random = self._has_drawn_in_fit()
        return self.is_random

    def _patch_fit(self) -> None:
        for model in keras_private.model_classes("fit"):
            self._patches.wrap(model, "fit", self._fit_in_order)

    def _fit_in_order(self, original: Any, model: Any, *arguments: Any, **options: Any) -> Any:
        data = arguments[0] if arguments else options.get("x")
        is_arrays = all(hasattr(part, "shape") for part in tf_private.flatten(data))
        if not is_arrays and not isinstance(data, tf.data.Dataset):
            # Keras also calls a generator or a Sequence outside tf.data, as in `on_epoch_end`.
            self._runs_python, self._has_drawn_in_fit = True, GeneratorStates().since_now()
            # What other processes draw cannot be seen from here.
            flag = "use_multiprocessing"
            self.is_random |= bool(options.get(flag) or getattr(data, flag, False))
        at = _POSITION_OF_SHUFFLE_IN_FIT
        try:
            if len(arguments) > at:
                return original(model, *arguments[:at], False, *arguments[at + 1 :], **options)
            return original(model, *arguments, **{**options, "shuffle": False})
        finally:
            self.has_drawn()
            self._has_drawn_in_fit = None

    def _on_graph_op(self, name: str) -> None:
        if _RANDOM_OPS.search(name) and _is_called_from("/python/data/"):
            self.is_random |= not _is_called_from("data_adapter")

    def _python_op(self, original: Any, func: Any, *arguments: Any, **options: Any) -> Any:
        if tf.executing_eagerly() or not _is_called_from("/python/data/"):
            return original(func, *arguments, **options)
        self._runs_python |= not _is_called_from("data_adapter")
        self._states = None

        def watched(*inputs: Any) -> Any:
            self._states = self._states or GeneratorStates()
            has_changed = None if self.is_random else self._states.since_now()
            self._thread.is_running = True
            try:
                return func(*inputs)
            finally:
                self._thread.is_running = False
                if has_changed is not None and has_changed():
                    self.is_random = True

        return original(watched, *arguments, **options)


def _map_in_order(original: Any, dataset: Any, map_func: Any, *_: Any, **__: Any) -> Any:
    """Parallel calls would take their random numbers in another order on each run."""
    return original(dataset, map_func)


def _is_called_from(part_of_path: str) -> bool:
    paths = (frame.f_code.co_filename.replace("\\", "/") for frame in frames())
    return any(part_of_path in path for path in paths)
