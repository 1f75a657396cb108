"""Notice a `fit` that has a compiled loss, but data with no targets to give it."""

from typing import Any, Callable, Optional

from gradwatch.diagnose.causes import Cause
from gradwatch.intercept import tf_private
from gradwatch.intercept.patches import Patches
from gradwatch.intercept.places import user_place

_LIBRARIES = ("keras.", "tf_keras.", "tensorflow.")


class MissingTargets:
    """Some losses need no targets, so `cause` explains a failure and is not one by itself."""

    def __init__(self, patches: Patches, on_failure: Callable[[Cause], None]) -> None:
        self._patches, self._on_failure = patches, on_failure
        self.cause: Optional[Cause] = None
        self.saw_fit = False

    def notice_new_libraries(self) -> None:
        for method, around in (("fit", self._fit), ("train_step", self._train_step)):
            for word in ("Model", "Trainer"):
                for model in tf_private.library_classes("train", word, method):
                    self._patches.wrap(model, method, around)

    def _fit(self, original: Any, model: Any, *arguments: Any, **options: Any) -> Any:
        self.saw_fit = True
        x, y = [*arguments, *(options.get(name) for name in ("x", "y")[len(arguments) :])][:2]
        # Before 2.2 there is no train_step to look into, and some data is rejected ahead of it.
        step = getattr(type(model), "train_step", None)
        has_own_step = step is not None and not step.__module__.startswith(_LIBRARIES)
        is_readable = hasattr(x, "element_spec") or hasattr(x, "shape") or isinstance(x, dict)
        if y is None and is_readable and not has_own_step:
            self._look_at(model, getattr(x, "element_spec", x))
        try:
            return original(model, *arguments, **options)
        except Exception:
            if self.cause is not None:
                self._on_failure(self.cause)
            raise
        finally:
            self.cause = None

    def _train_step(self, original: Any, model: Any, data: Any) -> Any:
        self._look_at(model, data)
        return original(model, data)

    def _look_at(self, model: Any, batch: Any) -> None:
        has_targets = isinstance(batch, tuple) and len(batch) > 1 and batch[1] is not None
        explanation = "fit got no targets; each batch must be a tuple (inputs, targets)"
        is_missing = not has_targets and getattr(model, "loss", None)
        self.cause = Cause("no_targets", user_place(), explanation) if is_missing else None
