"""The old side: write down what each step starts from and comes to."""

from typing import Any, Callable, Dict, List, Optional

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.observer import Answered, Observer, SharedTensors
from gradwatch.inside.compare.variables import Variable
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.tensors import dense_part, viewed
from gradwatch.shared.protocol.messages import Comparing, ScriptReport
from gradwatch.shared.summaries import summarise
from gradwatch.shared.training_log import (
    APPLIED,
    ASKED,
    MET,
    OPENED,
    LogEvent,
    LoggedGradient,
    TrainingLog,
)


class Recorder(Observer):
    def __init__(
        self, steps: int, on_news: Callable[[], None], stop: Callable[[], None], how: Comparing
    ) -> None:
        self._log = TrainingLog(how.folder)
        super().__init__(steps, stop)

    def _on_variable(self, variable: Variable) -> None:
        variable.number = len(self._log.variables)
        self._log.variables.append(variable.identity)
        self._log.events.append(LogEvent(MET, self.step, self._stored([variable], True)))

    def _on_round(self) -> None:
        changed = [variable for variable in self.variables if variable.is_changed]
        self._log.events.append(LogEvent(OPENED, self.step, self._stored(changed, not self.steps)))

    def _on_update(self, optimizer: Any, variables: List[Variable]) -> None:
        self._log.events.append(LogEvent(APPLIED, self.step, self._stored(variables, False)))

    def _on_gradients(self, answered: Answered) -> List[Any]:
        store, graph = self._log.store, answered.graph
        targets = [store(viewed(target)) for target in answered.request.targets]
        gradients = list(map(self._gradient, answered.variables, answered.gradients))
        tables = [store(table) for table in graph.tables()]
        event = LogEvent(ASKED, self.step, {}, targets, gradients, graph.dtypes, tables)
        is_jacobian = answered.request.is_jacobian
        self._log.events.append(event._replace(draws=answered.draws, is_jacobian=is_jacobian))
        return answered.gradients

    def _on_share(self, shared: SharedTensors) -> List[Any]:
        log, key, tensors = self._log, shared.key, shared.tensors
        log.shared_summaries[key] = [summarise(viewed(tensor)).tolist() for tensor in tensors]
        log.augmented_by = shared.keras or log.augmented_by
        if not shared.is_input:
            # They are serialized, since a batch may hold strings.
            data = (tf.io.serialize_tensor(tensor).numpy() for tensor in tensors)
            log.shared[key] = [log.store(np.frombuffer(each, "u1")) for each in data]
        return tensors

    def _conclude(self, report: ScriptReport) -> ScriptReport:
        self._log.is_cut_short = self.is_cut_short
        self._log.drawn_alike = sorted(self.chance.alike)
        self._log.has_random_pipeline = self.pipelines.has_drawn()
        self._log.write()
        return report

    def _stored(self, variables: List[Variable], is_start: bool) -> Dict[str, str]:
        files = {}
        for variable in variables:
            variable.is_changed = False
            files[str(variable.number)] = file = self._log.store(variable.read())
            if is_start and variable.is_drawn:
                self._log.drawn.append(file)
        return files

    def _gradient(self, variable: Optional[Variable], gradient: Any) -> LoggedGradient:
        number, values = variable.number if variable else None, dense_part(gradient)
        if not isinstance(values, tf_private.EagerTensor):
            return LoggedGradient(number, None)
        if variable is None or not isinstance(gradient, tf.IndexedSlices):
            return LoggedGradient(number, self._log.store(viewed(gradient)))
        files = (self._log.store(viewed(part)) for part in (values, gradient.indices))
        return LoggedGradient(number, *files)


observe_script = Recorder
