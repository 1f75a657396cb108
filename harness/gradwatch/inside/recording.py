"""What `try` observes: the status of each gradient that a tape, tf.gradients or an optimizer sees.

The script runs as written. A graph reports its gradients through a Python op. XLA cannot compile
one, so a compiled function adds their statuses to a variable, which is read when it returns.
"""

import threading
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.listener import Action, Request
from gradwatch.inside.intercept.places import Place, name_of, user_place
from gradwatch.inside.intercept.tensors import copied_after, dense_part, variable_key
from gradwatch.inside.trace.subscriber import Subscriber
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.trace.training import GradientRecord
from gradwatch.inside.trace.variables import FinalValues
from gradwatch.inside.why.examiner import findings_without_ops
from gradwatch.shared.numeric.status import status_of
from gradwatch.shared.protocol.messages import ScriptReport, SeenGradient

# Over many steps the last of these wins: one NaN matters, and one zero does not.
_LEAST_TELLING_FIRST = ("symbolic", "zero", "ok", "inf", "nan", "none")
_OPTIMIZER = "optimizer"


class _Call(NamedTuple):
    api: str
    place: Optional[Place]
    names: Tuple[str, ...]


class GradientStatuses(Subscriber):
    """`on_news` is called when a report would say something new. `more` join its tracer."""

    def __init__(
        self,
        steps: Optional[int],
        on_news: Callable[[], None],
        on_limit: Callable[[], None],
        *more: Subscriber,
    ) -> None:
        self._on_news = on_news
        self._statuses: Dict[_Call, List[str]] = {}
        self._frozen: Dict[_Call, List[int]] = {}
        # For each call in compiled code: its tally, and what to do for each run of it.
        self._tallies: List[Tuple[Any, Callable[[Sequence[str]], None]]] = []
        self._lock = threading.RLock()
        self._tracer = Tracer(steps, on_limit)
        self._final_values = FinalValues(self._tracer)
        self._tracer.start(self._final_values, self, *more)

    def report(self) -> ScriptReport:
        self._final_values.refresh()
        gradients = [
            SeenGradient(
                call.api,
                call.place.file if call.place else None,
                call.place.line if call.place else None,
                index,
                call.names[index],
                status,
                index in self._frozen[call],
            )
            for call, statuses in list(self._statuses.items())
            for index, status in enumerate(statuses)
        ]
        findings = findings_without_ops(self._tracer.trace)
        return ScriptReport(self._tracer.steps.count, tuple(gradients), tuple(findings))

    def gradients_computed(
        self, request: Request, gradients: List[Any], record: Optional[GradientRecord]
    ) -> List[Any]:
        if request.is_jacobian:
            return gradients
        return self._observe(request.api, gradients, request.sources)

    def gradients_applied(
        self, optimizer: Any, gradients: List[Any], variables: List[Any], apply: Callable[..., Any]
    ) -> Any:
        return apply(self._observe(_OPTIMIZER, gradients, variables))

    def function_called(
        self, function: Any, arguments: Sequence[Any], options: Dict[str, Any], call: Action
    ) -> Any:
        result = call()
        if self._tallies and tf.executing_eagerly():
            self._read_tallies()
        return result

    def _observe(self, api: str, gradients: List[Any], sources: List[Any]) -> List[Any]:
        """Return the gradients. In a graph they are copies, which report when the graph runs."""
        if len(sources) != len(gradients):
            sources = [None] * len(gradients)
        call = _Call(api, user_place(), tuple(map(name_of, sources, range(len(sources)))))
        # A frozen weight's None is as it should be, as long as other weights train.
        frozen = [i for i, source in enumerate(sources) if not getattr(source, "trainable", True)]
        self._frozen[call] = frozen if any(g is not None for g in gradients) else []
        statuses = ["none" if gradient is None else "symbolic" for gradient in gradients]
        kind: Any = tf_private.EagerTensor if tf.executing_eagerly() else object
        parts = enumerate(map(dense_part, gradients))
        tensors = {index: x for index, x in parts if x is not None and isinstance(x, kind)}
        # The tracer counts the steps that run eagerly.
        counts_steps = not tf.executing_eagerly() and tf_private.is_first_replica()
        keys = [variable_key(sources[index]) for index in tensors] if counts_steps else None

        def note_run(seen: Sequence[str]) -> None:
            with self._lock:
                if keys is not None:
                    self._count(call, keys)
                by_index = dict(zip(tensors, seen))
                self._note(call, [by_index.get(i, status) for i, status in enumerate(statuses)])

        def note_values(*values: Any) -> bool:
            note_run([status_of(np.asarray(value)) for value in values])
            return True

        if tf.executing_eagerly():
            note_values(*(tensor.numpy() for tensor in tensors.values()))
            return gradients
        self._note(call, statuses)
        values = [tf.stop_gradient(tensor) for tensor in tensors.values()]
        if not values:
            return gradients
        if not tf_private.is_building_for_xla():
            return list(copied_after(tf_private.python_op(note_values, values), gradients))
        if tf_private.can_count_under_xla():
            tally = tf_private.plain_counter(len(values), 4)
            tally.assign_add(tf.stack([_flags(value) for value in values]), read_value=False)
            self._tallies.append((tally, note_run))
        return gradients

    def _count(self, call: _Call, keys: List[Optional[int]]) -> None:
        if call.api == _OPTIMIZER:
            self._tracer.count_update(call, keys)
        elif self._tracer.count_request(call, keys):
            self._tracer.steps.note_gradients(key for key in keys if key is not None)

    def _read_tallies(self) -> None:
        runs = []
        for tally, note_run in list(self._tallies):
            rows = tally.numpy()
            if rows.any():
                tally.assign(np.zeros_like(rows))
                seen = [
                    "nan" if r[1] else "inf" if r[2] else "ok" if r[3] else "zero" for r in rows
                ]
                runs.append((rows[0][0], note_run, seen))
        # One call may run several steps, in each of which gradients come before their update.
        for number in range(max((count for count, _, _ in runs), default=0)):
            for count, note_run, seen in runs:
                if number < count:
                    note_run(seen)

    def _note(self, call: _Call, statuses: List[str]) -> None:
        earlier = self._statuses.get(call)
        pairs = zip(earlier or statuses, statuses)
        self._statuses[call] = [max(pair, key=_LEAST_TELLING_FIRST.index) for pair in pairs]
        if self._statuses[call] != earlier:
            self._on_news()


def _flags(gradient: Any) -> Any:
    """Return 1, and whether the gradient has a NaN, an infinity, and any value other than zero."""
    size = tf.abs(gradient)
    tests = tf.math.is_nan(size), tf.math.is_inf(size), tf.not_equal(size, 0)
    return tf.cast(tf.stack([True, *map(tf.reduce_any, tests)]), tf.int64)


observe_script = GradientStatuses
