"""A Keras callback that logs gradients, for TensorFlow 2.2 and newer.

This file stands alone and runs on Python 3.6, so it can be copied into a project.
"""

import fnmatch
import os
import random
import warnings
from typing import Any, Callable, Dict, List, Optional, Sequence

import numpy as np
import tensorflow as tf

_PRINTED_VALUES = 10


class GradientLogger(tf.keras.callbacks.Callback):  # type: ignore[misc]
    """Log the gradients of the compiled loss on one batch, without changing training.

    They are computed in training mode, with the weights as they are after the epoch or step,
    so they are not the very gradients that the optimizer applied.

    Args:
        x, y, sample_weight: The batch, as for `train_on_batch`.
        log_dir: Where to write a histogram and a norm for each weight, for TensorBoard.
        console: Print each gradient's first ten values. The default when there is no `log_dir`.
        weights: Log only these: variables, or parts of tags such as "bias" or "dense*/kernel".
        every: Log every so many units.
        unit: "epoch" or "step".
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        log_dir: Any = None,
        console: Optional[bool] = None,
        weights: Optional[Sequence[Any]] = None,
        every: int = 1,
        unit: str = "epoch",
    ) -> None:
        super().__init__()
        if unit not in ("epoch", "step"):
            raise ValueError(f"unit is {unit!r}. Use 'epoch' or 'step'.")
        if not isinstance(every, int) or every < 1:
            raise ValueError(f"every is {every!r}. Use a whole number from 1.")
        if isinstance(x, tf.data.Dataset):
            raise TypeError("x is a dataset. Pass one batch: GradientLogger(*next(iter(dataset))).")
        self._console = log_dir is None if console is None else console
        if log_dir is None and not self._console:
            raise ValueError("There is nowhere to log to. Pass log_dir, or leave console on.")
        self._batch = [_as_tensors(part) for part in (x, y, sample_weight)]
        self._log_dir = None if log_dir is None else os.fspath(log_dir)
        self._wanted = [weights] if isinstance(weights, str) else weights
        self._every, self._unit = every, unit
        self._steps = self._steps_before_epoch = 0
        self._writer: Any = None
        self._compute: Any = None
        #: The tags of the weights whose gradient was None when last logged.
        self.missing: List[str] = []

    def on_train_begin(self, logs: Any = None) -> None:
        # The model may have been recompiled, or layers frozen, since the last fit.
        self._compute = None
        if self._log_dir is not None:
            self._writer = tf.summary.create_file_writer(self._log_dir)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._steps_before_epoch = self._steps

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # With steps_per_execution, one call stands for several steps.
        before, self._steps = self._steps, self._steps_before_epoch + batch + 1
        if self._unit == "step" and self._steps // self._every > before // self._every:
            self._log(self._steps, f"step {self._steps}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._unit == "epoch" and (epoch + 1) % self._every == 0:
            self._log(epoch, f"epoch {epoch + 1}")

    def on_train_end(self, logs: Any = None) -> None:
        if self._writer is not None:
            self._writer.close()

    def _log(self, position: int, heading: str) -> None:
        weights = self._chosen_weights()
        gradients = self._gradients_leaving_no_trace(weights)
        missing = [tag for tag in weights if tag not in gradients]
        if missing and missing != self.missing:
            message = f"No gradient for {', '.join(missing)}. `gradwatch why` finds the line."
            warnings.warn(message, stacklevel=2)
        self.missing = missing
        if self._console:
            print(f"\nGradients after {heading}:")
            for tag in weights:
                print(f"  {tag}: {_first_values(gradients[tag]) if tag in gradients else None}")
        if self._writer is not None:
            with self._writer.as_default(), tf.summary.record_if(True):
                for tag, gradient in gradients.items():
                    finite = gradient[np.isfinite(gradient)]
                    tf.summary.histogram(f"gradients/{tag}", finite, step=position)
                    norm = np.linalg.norm(gradient)
                    tf.summary.scalar(f"gradient_norms/{tag}", norm, step=position)
            self._writer.flush()

    def _chosen_weights(self) -> Dict[str, Any]:
        tagged: Dict[str, Any] = {}
        for weight in self.model.trainable_weights:
            # Keras 3 names every kernel "kernel", and keeps the layer in `path`.
            tag = name = getattr(weight, "path", weight.name).partition(":")[0]
            copies = 1
            while tag in tagged:
                copies += 1
                tag = f"{name}_{copies}"
            tagged[tag] = weight
        if self._wanted is None:
            return tagged
        chosen = {t: w for t, w in tagged.items() if any(_selects(p, t, w) for p in self._wanted)}
        if not chosen:
            raise ValueError(f"`weights` selects no trainable weight. There are: {list(tagged)}")
        return chosen

    def _gradients_leaving_no_trace(self, weights: Dict[str, Any]) -> Dict[str, Any]:
        """A forward pass moves statistics, metrics and random state, so all are put back."""
        restore_generators = _save_generators(self.model)
        try:
            if self._compute is None:
                self._compute = self._traced(weights)
            variables = [*self.model.variables, *getattr(self._compute, "variables", [])]
            variables += [v for metric in self.model.metrics for v in metric.variables]
            saved = [(v, v.numpy()) for v in {id(v): v for v in variables}.values()]
            try:
                gradients = self._compute()
            finally:
                for variable, value in saved:
                    variable.assign(value)
        finally:
            restore_generators()
        return {tag: value.numpy().astype(np.float64).ravel() for tag, value in gradients.items()}

    def _traced(self, weights: Dict[str, Any]) -> Callable[[], Dict[str, Any]]:
        """A graph of its own has random ops of its own, even when the model runs eagerly."""

        def compute() -> Dict[str, Any]:
            with tf.GradientTape() as tape:
                loss = self._loss(*self._batch)
            pairs = zip(weights, tape.gradient(loss, list(weights.values())))
            return {tag: tf.convert_to_tensor(g) for tag, g in pairs if g is not None}

        try:
            return tf.function(compute).get_concrete_function()  # type: ignore[no-any-return]
        except Exception:
            if not self.model.run_eagerly:
                raise
        warnings.warn(
            "This model cannot be traced, so its gradients are logged eagerly. Random ops "
            "without a seed variable, such as Keras 2's dropout, will then draw other numbers.",
            stacklevel=2,
        )
        return compute

    def _loss(self, x: Any, y: Any, sample_weight: Any) -> Any:
        model = self.model
        predictions = model(x, training=True)
        if hasattr(model, "compute_loss"):
            return model.compute_loss(x=x, y=y, y_pred=predictions, sample_weight=sample_weight)
        return model.compiled_loss(
            y, predictions, sample_weight, regularization_losses=model.losses
        )


def _as_tensors(data: Any) -> Any:
    """As `fit` converts its data."""
    if isinstance(data, dict):
        return {name: _as_tensors(part) for name, part in data.items()}
    if isinstance(data, (list, tuple)) and not all(map(np.isscalar, tf.nest.flatten(data))):
        return [_as_tensors(part) for part in data]
    if data is None or tf.is_tensor(data):
        return data
    array = np.asarray(data)
    is_float = array.dtype.kind == "f"
    return tf.convert_to_tensor(array.astype(tf.keras.backend.floatx()) if is_float else array)


def _selects(wanted: Any, tag: str, weight: Any) -> bool:
    return fnmatch.fnmatchcase(tag, f"*{wanted}*") if isinstance(wanted, str) else wanted is weight


def _first_values(gradient: Any) -> str:
    values = ", ".join(f"{value:.4g}" for value in gradient[:_PRINTED_VALUES])
    return f"[{values}{', ...' if gradient.size > _PRINTED_VALUES else ''}]"


def _save_generators(model: Any) -> Callable[[], None]:
    """Returns the function that restores the random state kept in Python."""
    python, numpy = random.getstate(), np.random.get_state()
    # From 2.7, Keras 2 counts a seeded layer's calls in a plain object, even while tracing.
    held = [part for layer in getattr(model, "submodules", ()) for part in vars(layer).values()]
    counters = [
        (part, dict(vars(part))) for part in held if hasattr(type(part), "make_legacy_seed")
    ]

    def restore() -> None:
        random.setstate(python)
        np.random.set_state(numpy)
        for counter, state in counters:
            vars(counter).update(state)

    return restore
