"""What differs between Keras 2, Keras 3 and the Keras inside TensorFlow, or is private to them."""

import inspect
import sys
from typing import Any, Callable, Iterator, List, Optional, Tuple

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import frames

_LIBRARIES = ("tensorflow.", "tensorflow_core.", "keras.", "tf_keras.")
# Each has the batch in `data`, and the model in `self` or `model`.
_STEP_FUNCTIONS = ("train_step", "run_step", "one_step_on_data", "train_function")


def is_library_code(function_or_class: Any) -> bool:
    return str(function_or_class.__module__).startswith(_LIBRARIES)


def optimizer_classes(method: str) -> Iterator[Any]:
    return _classes("optimizer", "Optimizer", method)


def model_classes(method: str) -> Iterator[Any]:
    yield from _classes("train", "Model", method)
    yield from _classes("train", "Trainer", method)


def layer_classes() -> Iterator[Any]:
    return (kind for kind in _classes("layer", "Layer", "add_weight") if kind.__name__ == "Layer")


def tensorflow_variables(weight: Any) -> List[Any]:
    """What holds a weight's value: none before it has one, and one for each replica."""
    held = vars(weight)
    inner = held.get("_value", held.get("_variable", weight))
    return [] if inner is None else list(vars(inner).get("_values", [inner]))


def part_classes() -> Iterator[Any]:
    """The base classes whose constructor every layer, operation and optimizer runs."""
    yield from _classes("base_layer", "Layer", "add_weight")
    yield from _classes("ops.operation", "Operation", "symbolic_call")
    yield from optimizer_classes("__init__")


def report_trainable(patches: Patches, on_set: Callable[[Any, bool], None]) -> None:
    for layer in _classes("layer", "Layer", "add_weight"):
        if isinstance(vars(layer).get("trainable"), property):
            patches.notify_of_setting(layer, "trainable", on_set)


def skip_graph_summaries(patches: Patches) -> None:
    """TensorBoard's callback asks for the graph of a step, and one that ran eagerly has none."""
    for board in _classes("callbacks", "TensorBoard", "_write_keras_model_train_graph"):
        patches.wrap(board, "_write_keras_model_train_graph", lambda original, callback: None)


def built_for(optimizer: Any) -> List[Any]:
    return list(getattr(optimizer, "_trainable_variables", ()))


def trainable_by_design(layer: Any) -> List[Any]:
    """The layer's own weights that train unless it is frozen."""
    held = vars(layer)
    return list(held.get("_trainable_variables") or held.get("_trainable_weights") or ())


def is_graph_of(model: Any, inner: Any) -> bool:
    """Keras 3 runs a Sequential through a Functional that the user never sees."""
    return vars(model).get("_functional") is inner


def constant_learning_rate(optimizer: Any) -> Optional[float]:
    """None for a schedule."""
    held = vars(optimizer)
    rate = held.get("_learning_rate", held.get("_hyper", {}).get("learning_rate"))
    return (
        None
        if rate is None or callable(rate)
        else float(rate.numpy() if hasattr(rate, "numpy") else rate)
    )


def runs_eagerly_by_choice(model: Any) -> bool:
    return bool(vars(model).get("_run_eagerly"))


def current_batch() -> Optional[Tuple[Any, Any]]:
    """The model and the batch, if `fit` is running or tracing a step."""
    found = None
    for frame in frames():
        if frame.f_code.co_name.endswith(_STEP_FUNCTIONS) and "data" in frame.f_locals:
            model = frame.f_locals.get("model", frame.f_locals.get("self"))
            # The outermost, since a `train_step` may give `data` another value.
            if hasattr(model, "train_step") and hasattr(model, "fit"):
                found = model, frame.f_locals["data"]
    return found


def _classes(module_word: str, class_word: str, method: str) -> Iterator[Any]:
    """The loaded classes that define `method`. Each Keras keeps them somewhere else."""
    for name, module in list(sys.modules.items()):
        if module_word in name and name.startswith(_LIBRARIES):
            for value in list(getattr(module, "__dict__", {}).values()):
                is_class = type(value) is not type(module) and inspect.isclass(value)
                if is_class and class_word in value.__name__ and method in vars(value):
                    yield value
