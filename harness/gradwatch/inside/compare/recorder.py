"""The old side: write down what each step starts from and comes to."""

from typing import Any, Callable, Dict, List, Optional

import numpy as np
import tensorflow as tf

from gradwatch.inside.compare.observer import Answered, Observer
from gradwatch.inside.compare.snapshot import APPLIED, ASKED, MET, OPENED, Event, Gradient, Snapshot
from gradwatch.inside.compare.variables import Variable
from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.tensors import dense_part, viewed
from gradwatch.shared.protocol.messages import Comparing, ScriptReport


class Recorder(Observer):
    def __init__(
        self, steps: int, on_news: Callable[[], None], stop: Callable[[], None], how: Comparing
    ) -> None:
        self._snapshot = Snapshot(how.folder)
        super().__init__(steps, stop)

    def _on_variable(self, variable: Variable) -> None:
        variable.number = len(self._snapshot.variables)
        self._snapshot.variables.append(variable.identity)
        self._snapshot.events.append(Event(MET, self.step, self._stored([variable])))

    def _on_round(self) -> None:
        changed = [variable for variable in self.variables if variable.is_changed]
        self._snapshot.events.append(Event(OPENED, self.step, self._stored(changed)))

    def _on_update(self, optimizer: Any, variables: List[Variable]) -> None:
        self._snapshot.events.append(Event(APPLIED, self.step, self._stored(variables)))

    def _on_gradients(self, answered: Answered) -> List[Any]:
        store, graph = self._snapshot.store, answered.graph
        targets = [store(viewed(target)) for target in answered.request.targets]
        gradients = list(map(self._gradient, answered.variables, answered.gradients))
        tables = [store(table) for table in graph.tables()]
        self._snapshot.events.append(
            Event(ASKED, self.step, {}, targets, gradients, graph.dtypes, tables, answered.draws)
        )
        return answered.gradients

    def _on_share(self, key: str, tensors: List[Any]) -> List[Any]:
        # Serialized, since a batch may hold strings.
        data = (tf.io.serialize_tensor(tensor).numpy() for tensor in tensors)
        self._snapshot.shared[key] = [self._snapshot.store(np.frombuffer(x, "u1")) for x in data]
        return tensors

    def _conclude(self, report: ScriptReport) -> ScriptReport:
        self._snapshot.is_cut_short = self.is_cut_short
        self._snapshot.drawn_alike = sorted(self.chance.alike)
        self._snapshot.write_log()
        return report

    def _stored(self, variables: List[Variable]) -> Dict[str, str]:
        for variable in variables:
            variable.is_changed = False
        return {str(v.number): self._snapshot.store(v.read()) for v in variables}

    def _gradient(self, variable: Optional[Variable], gradient: Any) -> Gradient:
        number, values = variable.number if variable else None, dense_part(gradient)
        if not isinstance(values, tf_private.EagerTensor):
            return Gradient(number, None)
        is_sparse = isinstance(gradient, tf.IndexedSlices)
        indices = self._snapshot.store(viewed(gradient.indices)) if is_sparse else None
        return Gradient(number, self._snapshot.store(viewed(values)), indices)


observe_script = Recorder
