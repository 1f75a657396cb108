"""A Keras callback that logs gradients, for TensorFlow 2.2 and newer.

This file stands alone and runs on Python 3.6, so it can be copied into a project.
"""

import fnmatch
import inspect
import os
import random
import warnings
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

_PRINTED_VALUES = 10
_NO_UPDATE = (
    "GradientLogger saw no optimizer update a weight, so it has no gradients to log. Either every "
    "step was skipped, as loss scaling does when gradients overflow, or the model updates its "
    "weights in a way that the logger cannot see. To log the loss's gradients instead, pass a "
    "batch: GradientLogger(x, y)."
)
_LEGACY_SPARSE_STEP = "_resource_apply_sparse_duplicate_indices"
_LIBRARIES = ("tensorflow.", "keras.", "tf_keras.")


class GradientLogger(tf.keras.callbacks.Callback):  # type: ignore[misc]
    """Log gradients, without changing training.

    With no batch, they are those that the optimizer last applied, with each weight's
    update-to-weight ratio. With a batch, they are those of the compiled loss on it, in training
    mode, with the weights as they are after the epoch or step.

    Args:
        x, y, sample_weight: The batch, as for `train_on_batch`.
        log_dir: Where to write a histogram and a norm for each weight, for TensorBoard.
        console: Print each gradient's first ten values. The default when there is no `log_dir`.
        weights: Log only these: variables, or parts of tags such as "bias" or "dense*/kernel".
        every: Log every so many units.
        unit: "epoch" or "step".

    Raises:
        ValueError: An argument is out of range, there is nowhere to log to, or, when it first
            logs, `weights` selects nothing.
        TypeError: `x` is a dataset, and not one batch.
        ImportError: `log_dir` is given, and TensorBoard is not installed.

    Warns:
        UserWarning: A weight has no gradient, or no optimizer was seen to update any weight.
    """

    def __init__(
        self,
        x: Any = None,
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
        if x is None and (y is not None or sample_weight is not None):
            raise ValueError("The batch has no x. Pass one, or pass no batch at all.")
        if log_dir is not None:
            _require_tensorboard()
        self._batch = [_as_tensors(part) for part in (x, y, sample_weight)]
        self._log_dir = None if log_dir is None else os.fspath(log_dir)
        self._wanted = [weights] if isinstance(weights, str) else weights
        self._every, self._unit = every, unit
        self._steps = self._steps_before_epoch = self._first_batch = self._iterations = 0
        self._tap: Optional[_Tap] = None
        self._writer: Any = None
        self._compute: Any = None
        #: The tags of the weights whose gradient was None when last logged.
        self.missing: List[str] = []

    def set_model(self, model: Any) -> None:
        """Start listening here, since by `on_train_begin`, `fit` has already chosen its graph."""
        super().set_model(model)
        has_batch = self._batch[0] is not None
        if self._tap is not None:
            self._tap.remove()
        self._tap = None if has_batch and _has_a_loss_to_call(model) else _Tap(model)
        if has_batch and self._tap is not None:
            message = "Only its train_step knows this model's loss, so the batch is not used."
            warnings.warn(f"{message} The applied gradients are logged.", stacklevel=2)

    def on_train_begin(self, logs: Any = None) -> None:
        # The model may have been recompiled, or layers frozen, since the last fit.
        self._compute = None
        if self._log_dir is not None:
            self._writer = tf.summary.create_file_writer(self._log_dir)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._steps_before_epoch = self._steps

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._first_batch = batch
        if self._steps_per_call > 1:
            self._iterations = int(self.model.optimizer.iterations.numpy())

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        before, self._steps = self._steps, self._steps_before_epoch + self._batches_done(batch)
        if self._unit == "step" and self._steps // self._every > before // self._every:
            self._log(self._steps, f"step {self._steps}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._unit == "epoch" and (epoch + 1) % self._every == 0:
            self._log(epoch, f"epoch {epoch + 1}")

    def on_train_end(self, logs: Any = None) -> None:
        if self._writer is not None:
            self._writer.close()
        if self._tap is not None:
            self._tap.remove()
            if not self._tap.has_seen_update():
                warnings.warn(_NO_UPDATE, stacklevel=2)

    @property
    def _steps_per_call(self) -> int:
        is_keras_3 = hasattr(tf.keras, "ops")
        return int(self.model.steps_per_execution) if is_keras_3 else 1

    def _batches_done(self, batch: int) -> int:
        """Count the batches of this epoch that are done.

        With `steps_per_execution`, Keras 3 before 3.11 passes the first batch of a call as `batch`,
        and not the last.
        """
        if self._steps_per_call == 1:
            return batch + 1
        if self.params.get("steps"):
            return int(min(self._first_batch + self._steps_per_call, self.params["steps"]))
        updates = int(self.model.optimizer.iterations.numpy()) - self._iterations
        return self._first_batch + min(updates or self._steps_per_call, self._steps_per_call)

    def _log(self, position: int, heading: str) -> None:
        weights = self._chosen_weights()
        ratios: Dict[str, float] = {}
        if self._tap is None:
            gradients = self._gradients_leaving_no_trace(weights)
            missing = [tag for tag in weights if tag not in gradients]
        else:
            # A single step may rightly update nothing, as while gradients are accumulated.
            is_due = self._unit == "epoch" or not self._tap.is_connected
            if is_due and not self._tap.has_new_update():
                warnings.warn(_NO_UPDATE, stacklevel=2)
            gradients, ratios, missing = self._tap.take(weights)
        if missing and missing != self.missing:
            message = f"No gradient for {', '.join(missing)}. `gradwatch why` finds the line."
            warnings.warn(message, stacklevel=2)
        self.missing = missing
        if self._console:
            print(f"\nGradients after {heading}:")
            for tag in weights:
                shown = _first_values(gradients[tag]) if tag in gradients else "not applied"
                ratio = f"  update/weight {ratios[tag]:.3g}" if tag in ratios else ""
                print(f"  {tag}: {None if tag in missing else shown}{ratio}")
        if self._writer is not None:
            with self._writer.as_default(), tf.summary.record_if(True):
                for tag, gradient in gradients.items():
                    finite = gradient[np.isfinite(gradient)]
                    tf.summary.histogram(f"gradients/{tag}", finite, step=position)
                    norm = np.linalg.norm(gradient)
                    tf.summary.scalar(f"gradient_norms/{tag}", norm, step=position)
                for tag, value in ratios.items():
                    tf.summary.scalar(f"update_ratios/{tag}", value, step=position)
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
        """Compute the batch's gradients, then restore statistics, metrics and random state."""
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
        """Return a function that computes the batch's gradients.

        It is a separate graph even if the model runs eagerly, so that its random ops do not use up
        the random numbers of training.
        """

        optimizer = self.model.optimizer
        scaled = getattr(
            optimizer, "scale_loss", getattr(optimizer, "get_scaled_loss", tf.identity)
        )

        def compute() -> Dict[str, Any]:
            with tf.GradientTape() as tape:
                # Without loss scaling, small gradients would underflow in float16.
                loss = scaled(self._loss(*self._batch))
            pairs = zip(weights, tape.gradient(loss, list(weights.values())))
            dense = {tag: tf.convert_to_tensor(g) for tag, g in pairs if g is not None}
            return {tag: g / tf.cast(scaled(tf.ones(())), g.dtype) for tag, g in dense.items()}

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


class _Tap:
    """Records the gradients that optimizers apply, after unscaling, clipping and accumulation."""

    def __init__(self, model: Any) -> None:
        self._model = model
        # Each weight has a variable for its last gradient, and one for its update-to-weight ratio.
        # The ratio is negative until the next update.
        self._slots: Dict[int, Tuple[Any, Any]] = {}
        self._tapped: List[Tuple[Any, str]] = []
        self._has_taken_update = False
        for optimizer in _optimizers_of(model):
            self._listen_to(optimizer)
        self._trace_again()

    @property
    def is_connected(self) -> bool:
        """Whether the training step goes through an optimizer that this listens to."""
        return bool(self._slots)

    def has_new_update(self) -> bool:
        return any(not ratio.numpy() < 0 for _, ratio in self._slots.values())

    def has_seen_update(self) -> bool:
        return self._has_taken_update or self.has_new_update()

    def remove(self) -> None:
        while self._tapped:
            optimizer, name = self._tapped.pop()
            vars(optimizer).pop(name, None)
        self._trace_again()

    def take(self, weights: Dict[str, Any]) -> Tuple[Dict[str, Any], Dict[str, float], List[str]]:
        """Return the gradients and ratios since the last call, and the weights with no gradient."""
        slots = {tag: self._slots.get(_identity(weight)) for tag, weight in weights.items()}
        fresh = {tag: s for tag, s in slots.items() if s is not None and not s[1].numpy() < 0}
        gradients = {tag: s[0].numpy().astype(np.float64).ravel() for tag, s in fresh.items()}
        ratios = {tag: float(slot[1].numpy()) for tag, slot in fresh.items()}
        self._has_taken_update = self.has_seen_update()
        for _, ratio in self._slots.values():
            ratio.assign(-1.0)
        return (
            gradients,
            ratios,
            [tag for tag, slot in slots.items() if slot is None and self._slots],
        )

    def _trace_again(self) -> None:
        if getattr(self._model, "train_function", None) is not None:
            self._model.train_function = None
            self._model.make_train_function()

    def _listen_to(self, optimizer: Any) -> None:
        """Listen to an optimizer or, if it is a wrapper, to the optimizers inside it."""
        inner = getattr(optimizer, "inner_optimizer", None) or vars(optimizer).get("_optimizer")
        if inner is not None:
            self._listen_to(inner)
        elif hasattr(optimizer, "optimizers"):
            for member in optimizer.optimizers:
                self._listen_to(member)
            self._wrap(optimizer, "build", self._listening_after_build)
        else:
            for name in ("update_step", "_resource_apply_dense", _LEGACY_SPARSE_STEP):
                self._wrap(optimizer, name, self._listening_to)

    def _wrap(self, optimizer: Any, name: str, wrapper: Callable[[Any, str], Any]) -> None:
        is_wrapped = any(each is optimizer and method == name for each, method in self._tapped)
        if hasattr(optimizer, name) and not is_wrapped:
            # Setting it through vars() avoids Keras's own tracking of attributes.
            vars(optimizer)[name] = wrapper(optimizer, name)
            self._tapped.append((optimizer, name))

    def _listening_after_build(self, optimizer: Any, name: str) -> Callable[..., None]:
        """A MultiOptimizer that was given a function makes its optimizers only when it is built."""
        original = getattr(optimizer, name)

        def build(*arguments: Any, **options: Any) -> None:
            original(*arguments, **options)
            self._listen_to(optimizer)

        return tf.autograph.experimental.do_not_convert(build)  # type: ignore[no-any-return]

    def _listening_to(self, optimizer: Any, name: str) -> Callable[..., Any]:
        update = getattr(optimizer, name)

        def step(gradient: Any, weight: Any, *more: Any, **options: Any) -> Any:
            whole = gradient
            if name == _LEGACY_SPARSE_STEP:
                whole = tf.IndexedSlices(gradient, more[0], tf.shape(weight))
            kept, ratio = self._slots_for(weight)
            before = _value_of(weight)
            kept.assign(tf.cast(tf.convert_to_tensor(whole), kept.dtype))
            with tf.control_dependencies([before]):
                result = update(gradient, weight, *more, **options)
            change = tf.norm(_value_of(weight) - before) / tf.norm(before)
            ratio.assign(tf.cast(change, tf.float32))
            return result

        # The legacy optimizers read the signature to decide what to pass.
        vars(step)["__signature__"] = inspect.signature(update)
        return tf.autograph.experimental.do_not_convert(step)  # type: ignore[no-any-return]

    def _slots_for(self, weight: Any) -> Tuple[Any, Any]:
        if _identity(weight) not in self._slots:
            with tf.init_scope():
                values = tf.zeros(weight.shape, _value_of(weight).dtype), -1.0
                kept, ratio = (tf.Variable(value, trainable=False) for value in values)
            self._slots[_identity(weight)] = kept, ratio
        return self._slots[_identity(weight)]


def _optimizers_of(model: Any) -> List[Any]:
    """Return all the model's optimizers. A GAN keeps several, in attributes of its own."""
    found = []
    for held in [model.optimizer, *vars(model).values()]:
        members = held.values() if isinstance(held, dict) else held
        for each in members if isinstance(held, (dict, list, tuple)) else [held]:
            if hasattr(type(each), "apply_gradients"):
                found.append(each)
    return found


def _identity(weight: Any) -> int:
    """Return one key for a Keras variable, the tf.Variable inside it, and each device's copy."""
    variable = vars(weight).get("_value", weight)
    container = getattr(variable, "_distributed_container", None)
    return id(container() if container else variable)


def _value_of(weight: Any) -> Any:
    return tf.identity(tf.convert_to_tensor(weight))


def _has_a_loss_to_call(model: Any) -> bool:
    def is_own(method: str) -> bool:
        return not getattr(type(model), method, tf.identity).__module__.startswith(_LIBRARIES)

    has_call = type(model).call.__qualname__ not in ("Model.call", "Layer.call", "Network.call")
    has_call = has_call or bool(getattr(model, "_is_graph_network", False))
    knows_its_loss = bool(getattr(model, "loss", None)) or is_own("compute_loss")
    knows_its_loss = knows_its_loss or _adds_losses(model)
    return not is_own("train_step") or (has_call and knows_its_loss)


def _adds_losses(model: Any) -> bool:
    layers = [model, *getattr(model, "_flatten_layers", list)()]
    calls = [getattr(inspect.unwrap(type(layer).call), "__code__", None) for layer in layers]
    return any(code and "add_loss" in code.co_names for code in calls)


def _require_tensorboard() -> None:
    try:
        with tf.summary.record_if(False):
            tf.summary.scalar("probe", 0.0, step=0)
    except Exception as error:
        raise ImportError(
            "log_dir needs the tensorboard package, which this TensorFlow does not bring along. "
            "Run `pip install tensorboard`, or leave log_dir out."
        ) from error


def _as_tensors(data: Any) -> Any:
    """Convert a batch to tensors, as `fit` does."""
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
    """Save the random state that is kept in Python, and return a function that restores it."""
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
