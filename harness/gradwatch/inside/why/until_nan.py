"""`why --until-nan`: run as written up to the first value that is not finite, and trace that step.

A graph gets one cheap test after each gradient. When it fails, the graph stops before the update,
so the weights are still those of the bad step, which then runs again eagerly.
"""

import contextlib
import time
from typing import Any, Callable, Dict, List, Optional, Sequence

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.interceptor import Interceptor
from gradwatch.inside.intercept.listener import Action, Listener, Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import Place, name_of, user_place
from gradwatch.inside.intercept.tensors import copied_after, dense_part, to_array
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.why.advice import as_finding
from gradwatch.inside.why.cause import Cause
from gradwatch.inside.why.replay import Opening, eager_step
from gradwatch.inside.why.watching import Watch
from gradwatch.shared.numeric.outcomes import SYMPTOMS
from gradwatch.shared.protocol.findings import CANNOT_TELL, Finding
from gradwatch.shared.protocol.messages import ScriptReport

# Halving from the default of 2**15, the loss scale is far below 1 after so many in a row.
_TOLERATED_OVERFLOWS = 24
# Dropout draws other numbers the second time, and a fixed loss scale shows only by staying.
_REPLAYS = 4
_SECONDS_BETWEEN_NEWS = 2


class _Asker:
    """One place that asks for gradients."""

    def __init__(self, place: Optional[Place]) -> None:
        self.place, self.eager_steps = place, 0
        self.graph_steps: Any = None
        self.variables: Dict[str, Any] = {}
        self.last_overflow = self.overflows = 0

    @property
    def steps(self) -> int:
        can_read = self.graph_steps is not None and tf.executing_eagerly()
        return self.eager_steps + (int(self.graph_steps.numpy()) if can_read else 0)


class _Found(BaseException):
    """Ends a replay."""


class Guard(Listener):
    def __init__(
        self, steps: Optional[int], on_news: Callable[[], None], stop: Callable[..., None]
    ) -> None:
        self._on_news, self._stop = on_news, stop
        self._patches, self._parts = Patches(), Parts(Patches())
        self._askers: Dict[Any, _Asker] = {}
        self._calls: List[Action] = []
        self._openings: List[Opening] = []
        self._alarm: Optional[Action] = None
        self._findings: List[Finding] = []
        self._remarks: Dict[str, None] = {}
        self._bad_step = 0
        self._next_news = 0.0
        Interceptor(self, self._patches)

    def report(self) -> ScriptReport:
        steps = self._bad_step or max((a.steps for a in self._askers.values()), default=0)
        findings = self._findings or self._bad_weights()
        return ScriptReport(steps, findings=tuple(findings), remarks=tuple(self._remarks))

    def function_called(
        self, function: Any, arguments: Sequence[Any], options: Dict[str, Any], call: Action
    ) -> Any:
        if tf_private.uses_xla(function):
            tf_private.turn_xla_off(function)
            self._remarks["Functions ran without XLA, since a compiled one cannot be stopped."] = (
                None
            )
        if not tf.executing_eagerly():
            return call()
        self._calls.append(lambda: function(*arguments, **options))
        try:
            result = call()
        except Exception:
            if self._alarm is not None:
                self._alarm()
            raise
        finally:
            self._calls.pop()
        self._keep_the_host_informed()
        return result

    def tape_opened(self, tape: Any) -> None:
        if tf.executing_eagerly():
            self._openings = [*(o for o in self._openings[-8:] if o.is_open), Opening(tape)]

    def tape_closed(self, tape: Any) -> None:
        for opening in self._openings:
            opening.is_open &= opening.tape != id(tape)

    def gradients_asked(self, request: Request, compute: Action) -> Any:
        gradients = compute()
        place = user_place()
        asker = self._askers.get((place, len(request.sources)))
        if asker is None:
            asker = self._askers[place, len(request.sources)] = _Asker(place)
            held = [(i, s) for i, s in enumerate(request.sources) if hasattr(s, "assign")]
            asker.variables = {name_of(variable, index): variable for index, variable in held}
        losses, slopes = (
            [tensor for tensor in map(dense_part, each) if tensor is not None]
            for each in (request.targets, tf_private.flatten(gradients))
        )
        if not losses:
            return gradients
        if not tf.executing_eagerly():
            is_guarded = bool(self._calls) and not tf_private.is_building_for_xla()
            return (
                copied_after(self._guard(asker, losses, slopes), gradients)
                if is_guarded
                else gradients
            )
        asker.eager_steps += 1
        if not all(map(_is_finite, (*losses, *slopes))):
            loss = to_array(losses[0]) if all(map(_is_finite, losses[1:])) else np.nan
            if not self._is_tolerated(asker, asker.eager_steps, np.asarray(loss)):
                batch = keras_private.current_batch()
                step = _keras_step(*batch) if batch else eager_step(self._openings)
                self._trace(asker, asker.eager_steps, step)
        self._keep_the_host_informed()
        return gradients

    def _keep_the_host_informed(self) -> None:
        """So that a run which is cut off still says how far it came."""
        if self._askers and time.monotonic() > self._next_news:
            self._next_news = time.monotonic() + _SECONDS_BETWEEN_NEWS
            self._on_news()

    def _guard(self, asker: _Asker, losses: List[Any], slopes: List[Any]) -> Any:
        model, batch = keras_private.current_batch() or (None, None)
        parts = tf.nest.flatten(batch, expand_composites=True)
        tensors = [part for part in parts if isinstance(part, tf.Tensor)]
        if asker.graph_steps is None:
            asker.graph_steps = tf_private.plain_counter()

        def on_failure(step: Any, loss: Any, *arrays: Any) -> bool:
            if self._is_tolerated(asker, int(step), np.asarray(loss)):
                return True
            copies = [np.array(array) for array in arrays]
            outermost = self._calls[0]

            def alarm() -> None:
                given = iter(map(tf.constant, copies))
                filled = [next(given) if isinstance(part, tf.Tensor) else part for part in parts]
                data = tf.nest.pack_sequence_as(batch, filled, expand_composites=True)
                self._trace(
                    asker, int(step), outermost if model is None else _keras_step(model, data)
                )

            self._alarm = alarm
            raise FloatingPointError("gradwatch stops this step to trace it")

        step = asker.graph_steps.assign_add(1)
        sums = [tf.reduce_sum(tf.cast(tf.stop_gradient(t), tf.float32)) for t in (*losses, *slopes)]
        loss = tf.stop_gradient(losses[0])
        return tf.cond(
            tf.math.is_finite(tf.add_n(sums)),
            lambda: tf.constant(True),
            lambda: tf.reshape(tf_private.python_op(on_failure, [step, loss, *tensors]), []),
        )

    def _is_tolerated(self, asker: _Asker, step: int, loss: Any) -> bool:
        """Loss scaling overflows on purpose, to find its scale."""
        is_scaled_over = loss.dtype.name == "float16" and not np.isnan(loss).any()
        if not self._parts.scales_losses or not (is_scaled_over or np.isfinite(loss).all()):
            return False
        asker.overflows = asker.overflows + 1 if asker.last_overflow == step - 1 else 1
        asker.last_overflow = step
        self._remarks["Scaled gradients overflowed at some steps, which loss scaling skips."] = None
        return asker.overflows <= _TOLERATED_OVERFLOWS

    def _trace(self, asker: _Asker, number: int, step: Optional[Action]) -> None:
        """Never returns."""
        self._patches.close()
        self._bad_step = number
        watching = Watch(None, quiet=True, parts=self._parts)

        def on_news() -> None:
            self._findings = [f for f in watching.findings if f.cause == "non_finite"]
            if self._findings:
                raise _Found

        watching.on_news = on_news
        with contextlib.suppress(_Found, Exception), watching:
            for _ in range(_REPLAYS if step else 0):
                step()  # type: ignore[misc]
        if not self._findings:
            reason = "the step could not be made to fail again while it was traced"
            self._findings = [as_finding(Cause(CANNOT_TELL, asker.place, reason), SYMPTOMS["nan"])]
        self._stop(f"stopped at step {number}, the first that is not finite")

    def _bad_weights(self) -> List[Finding]:
        """The last update has no step after it that would show it."""
        findings = []
        for asker in self._askers.values() if tf.executing_eagerly() else ():
            names = [name for name, held in asker.variables.items() if not _is_finite(held)]
            if names:
                place = self._parts.last_optimizer or asker.place
                cause = Cause(
                    "non_finite", place, "its last update made it so", details=("diverged",)
                )
                findings.append(
                    as_finding(cause, "NaN or infinite weight")._replace(variables=names)
                )
        return findings


observe_script = Guard


def _keras_step(model: Any, batch: Any) -> Action:
    return lambda: model.train_step(batch)


def _is_finite(tensor: Any) -> bool:
    is_eager = isinstance(tensor, tf_private.EagerTensor)
    return bool(np.isfinite(tf_private.peek(tensor) if is_eager else to_array(tensor)).all())
