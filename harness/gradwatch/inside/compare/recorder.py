"""The old side: log what each step starts from, and what it computes."""

from typing import Any, Callable, List, Optional

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.lockstep import Lockstep
from gradwatch.inside.compare.matching import FollowedVariable
from gradwatch.inside.compare.side import BatchSource, ComparedSide, ComputedGradients, RunEnding
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.places import Place
from gradwatch.inside.intercept.tensors import dense_part, viewed
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.shared.protocol.messages import Compared, Comparing
from gradwatch.shared.summaries import summarise
from gradwatch.shared.training_log import (
    FIRST_USE,
    GRADIENTS,
    ROUND,
    UPDATE,
    LogEvent,
    LoggedGradient,
    TrainingLog,
)


def observe_script(steps: int, on_news: Any, stop: Callable[[], None], how: Comparing) -> Lockstep:
    tracer = Tracer(steps, stop)
    return Lockstep(tracer, LogWriter(tracer, how.folder))


class LogWriter(ComparedSide):
    def __init__(self, tracer: Tracer, folder: str) -> None:
        self._tracer, self.log = tracer, TrainingLog(folder)
        self._has_trained = False

    def variable_first_used(self, variable: FollowedVariable) -> None:
        variable.number = len(self.log.variables)
        self.log.variables.append(variable.identity)
        self._log_values(FIRST_USE, [variable], is_start=True)

    def round_began(self, variables: List[FollowedVariable]) -> None:
        changed = [variable for variable in variables if variable.is_changed]
        self._log_values(ROUND, changed, is_start=not self._has_trained)

    def update_applied(
        self, variables: List[FollowedVariable], place: Optional[Place], optimizer: str
    ) -> None:
        self._has_trained = True
        self._log_values(UPDATE, variables, is_start=False)

    def gradients_computed(self, computed: ComputedGradients) -> List[Any]:
        store, graph, self._has_trained = self.log.store, computed.graph, True
        event = LogEvent(
            GRADIENTS,
            self._tracer.steps.current,
            values={},
            targets=[store(viewed(target)) for target in computed.request.targets],
            gradients=list(map(self._logged, computed.variables, computed.gradients)),
            dtypes=graph.dtypes,
            fingerprints=list(map(store, graph.tables())),
            draws=graph.draws,
            is_jacobian=computed.request.is_jacobian,
        )
        self.log.events.append(event)
        return computed.gradients

    def share(self, source: BatchSource, tensors: List[Any]) -> List[Any]:
        log = self.log
        log.shared_summaries[source.key] = [summarise(viewed(each)).tolist() for each in tensors]
        log.augmented_by = source.keras or log.augmented_by
        if not source.is_input:
            # A batch may hold strings, which a .npy file cannot without pickle.
            serialized = (tf.io.serialize_tensor(tensor).numpy() for tensor in tensors)
            log.shared[source.key] = [log.store(np.frombuffer(each, "u1")) for each in serialized]
        return tensors

    def finish(self, ending: RunEnding, compared: Compared) -> Compared:
        if ending.is_round_complete:
            self.round_began(ending.variables)
        self.log.is_cut_short = self._tracer.trace.is_cut_short
        self.log.drawn_alike = sorted(ending.repeated_draws)
        self.log.has_random_pipeline = ending.has_random_pipeline
        self.log.write()
        return compared

    def _log_values(self, kind: str, variables: List[FollowedVariable], is_start: bool) -> None:
        files = {}
        for variable in variables:
            variable.is_changed = False
            files[str(variable.number)] = file = self.log.store(variable.read())
            if is_start and variable.is_random:
                self.log.drawn.append(file)
        self.log.events.append(LogEvent(kind, self._tracer.steps.current, files))

    def _logged(self, variable: Optional[FollowedVariable], gradient: Any) -> LoggedGradient:
        number, values = variable.number if variable else None, dense_part(gradient)
        if not isinstance(values, tf_private.EagerTensor):
            return LoggedGradient(number, None)
        is_sparse = variable is not None and isinstance(gradient, tf.IndexedSlices)
        parts = [values, gradient.indices] if is_sparse else [gradient]
        return LoggedGradient(number, *(self.log.store(viewed(part)) for part in parts))
