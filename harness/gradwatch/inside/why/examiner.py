"""Put each gradient that a script asks for before every examiner, and gather what they conclude."""

from collections import Counter
from types import FrameType
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Set, Tuple

import tensorflow as tf

from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.eager import script_wants_graphs
from gradwatch.inside.intercept.listener import Action, Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import name_of
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, Site, Value
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.why import targets
from gradwatch.inside.why.cause import Asked, Cause, Conclusion, Source
from gradwatch.inside.why.conditions import Conditions
from gradwatch.inside.why.lost import why_raised
from gradwatch.inside.why.missing import Missing
from gradwatch.inside.why.non_finite import NonFinite
from gradwatch.inside.why.terms import Terms
from gradwatch.inside.why.unmoved import Unmoved
from gradwatch.inside.why.uses import Uses
from gradwatch.inside.why.weights import Ledger
from gradwatch.inside.why.zeros import Zeros
from gradwatch.shared.numeric.outcomes import SYMPTOMS
from gradwatch.shared.protocol.findings import CANNOT_TELL

# A term that came through NumPy shows by changing, which takes a second step.
_STEPS_FOR_TERMS = 2


class Examiner(Tracer):
    def __init__(
        self,
        patches: Patches,
        parts: Parts,
        limit: Optional[int],
        on_news: Callable[[], None],
        on_limit: Callable[[], None],
    ) -> None:
        super().__init__(patches, parts)
        self._parts, self._limit, self._on_news, self._on_limit = parts, limit, on_news, on_limit
        self.missing, self.non_finite = Missing(self), NonFinite(parts)
        self.ledger, self.uses = Ledger(self, parts), Uses()
        self._zeros, self._terms, self._conditions = Zeros(), Terms(), Conditions()
        self._settled: Dict[Tuple[Any, ...], Conclusion] = {}
        self._calls: Dict[Any, int] = Counter()
        self._model: Any = None
        self._no_targets: Optional[Cause] = None
        # The mode of each function that is running eagerly in place of its graph.
        self._graphs: List[str] = []
        self._graph_calls = 0
        self._python_arguments: Dict[int, Set[str]] = {}
        self._is_retraced = False
        self._made_in_graphs: Set[Any] = set()
        self.is_cut_short = self.ran_functions_eagerly = self.may_differ_in_graphs = False

    @property
    def steps(self) -> int:
        return max(self._calls.values(), default=0)

    def conclusions(self) -> Iterator[Conclusion]:
        yield from self.missing.conclusions()
        yield from self._settled.values()
        yield from self._conditions.conclusions()
        yield from self._zeros.conclusions()
        yield from Unmoved(self.ledger, self, self._parts, self.is_cut_short).conclusions()

    def gradients_asked(self, request: Request, compute: Action) -> Any:
        site = self.user_code.site()
        if self.is_muted or not self._count_step(site):
            return compute()
        try:
            gradients = self.answer(request, site, compute)
        except Exception as error:
            failed, self.failed_step = self.failed_step, None
            if failed is not None and failed[0] is error:
                cause = why_raised(error, failed[1])
                names = [name_of(held, index) for index, held in enumerate(request.sources)]
                self._settle([Conclusion(cause, SYMPTOMS["none"], name) for name in names])
            raise
        self._examine(request, site, tf_private.flatten(gradients))
        self.age()
        if self._calls[site.caller] == 1:
            self._on_news()
        return gradients

    def gradients_applied(
        self, optimizer: Any, gradients: List[Any], variables: List[Any], apply: Callable[..., Any]
    ) -> Any:
        if tf.executing_eagerly():
            self.ledger.note_update(optimizer, gradients, variables)
        return apply(gradients)

    def model_fitted(self, model: Any, x: Any, y: Any, fit: Action) -> Any:
        # Keras 2 sees that functions run eagerly, and then makes none.
        self.ran_functions_eagerly = True
        self._no_targets = targets.missing_in_data(model, x, y)
        earlier, self._model = self._model, model
        try:
            return fit()
        except Exception:
            if self._no_targets is not None:
                self._settle([Conclusion(self._no_targets, SYMPTOMS["none"], None)])
            raise
        finally:
            self._no_targets, self._model = None, earlier

    def batch_trained(self, model: Any, batch: Any, step: Action) -> Any:
        self._no_targets = targets.missing_in_batch(model, batch)
        before = sum(self._calls.values())
        logs = (
            step() if keras_private.runs_eagerly_by_choice(model) else self._as_graph("graph", step)
        )
        # With nothing to train, Keras 3 asks for no gradient at all.
        if before == sum(self._calls.values()) and not model.trainable_weights:
            site = self.user_code.site()
            if self._count_step(site):
                weights = [w for w in self.ledger.weights.values() if w.is_used_by(model)]
                self.ledger.note_step(site, weights[::-1], model)
        return logs

    def function_called(
        self, function: Any, arguments: Sequence[Any], options: Dict[str, Any], call: Action
    ) -> Any:
        if self.is_muted or not tf.executing_eagerly():
            return call()
        self.ran_functions_eagerly = True
        if not self._graphs:
            # Each new Python number among the arguments traces the function again.
            numbers = [a for a in (*arguments, *options.values()) if isinstance(a, (int, float))]
            seen = self._python_arguments.setdefault(id(function), set())
            seen.add(repr(numbers))
            self._is_retraced = len(seen) > 1
        uses_xla = tf_private.uses_xla(function)
        self.may_differ_in_graphs |= uses_xla
        return self._as_graph("xla" if uses_xla else "graph", call)

    def variable_read(self, variable: Any) -> None:
        if self.open_tapes and not self.is_muted:
            self.ledger.note_read(variable)

    def _as_graph(self, mode: str, call: Action) -> Any:
        if not script_wants_graphs():
            return call()
        self._graph_calls += not self._graphs
        self._graphs.append(mode)
        began, is_taped_from_outside = self.time, bool(self.open_tapes)
        try:
            return call()
        finally:
            self._graphs.pop()
            if is_taped_from_outside:
                self.open_tapes[-1].graph_spans.append((began, self.time))

    def _on_op(self, op: Op, api_frame: Optional[FrameType]) -> None:
        self.ledger.note_op(op)
        if api_frame is not None and self.open_tapes:
            mode = "xla" if "xla" in self._graphs else "graph" if self._graphs else "reverse"
            with self.muted():
                self.uses.note_call(op, api_frame, mode)
        if op.name == "VarHandleOp" and self._graphs:
            # A graph may make variables only in its first call.
            made = {call for caller, call in self._made_in_graphs if caller == op.site.caller}
            self.may_differ_in_graphs |= len(made - {self._graph_calls}) > 1
            self._made_in_graphs.add((op.site.caller, self._graph_calls))

    def _on_line(self, frame: FrameType) -> None:
        if self._graphs and not self._is_retraced and tf.executing_eagerly():
            self._conditions.note_line(frame, self._graph_calls)

    def _on_branch(self, value: Value, site: Site) -> None:
        self._conditions.note_tensor_branch(site.place)
        for tape in self.open_tapes if self._graphs and value.op is not None else ():
            tape.branched_in_function = True

    def _on_export(self, value: Value, site: Site) -> None:
        # A graph's tensors have no values.
        is_by_user = site.place is not None and not site.api and not site.declared
        if self._graphs and is_by_user and site.place is not None:
            self.may_differ_in_graphs |= any(
                w in site.place.source for w in ("numpy", "np.", "float(")
            )

    def _count_step(self, site: Site) -> bool:
        """A step is one more call from the same place, so a script's separate examples all run."""
        if tf.executing_eagerly():
            self.ledger.note_movement()
        if self._calls[site.caller] == self._limit:
            self.is_cut_short = True
            self._on_limit()
            return False
        self._calls[site.caller] += 1
        return True

    def _examine(self, request: Request, site: Site, gradients: List[Any]) -> None:
        tape = self.tapes.get(request.tape) if request.tape is not None else None
        values = [self.value_of(held) for held in request.sources]
        is_traced = all(values) and tf.executing_eagerly()
        if tape is None or not is_traced or len(gradients) != len(values):
            self._examine_untraced(request, site, gradients)
            return
        sources = [
            Source(held, self._name(held, value, index), value, self.value_of(gradient))
            for index, (held, value, gradient) in enumerate(zip(request.sources, values, gradients))
            if value is not None
        ]
        op = Op("gradient", self.values_of(request.targets), site, self.time + 1)
        asked = Asked(request, op, tape, sources, Ancestry(op.inputs, tape))
        self.may_differ_in_graphs |= any(tape.was_in_a_graph(s.value) for s in sources)
        lost = self.missing.examine(asked, self._no_targets)
        self._settle(self.non_finite.examine(asked))
        if not request.is_jacobian:
            self._zeros.examine(asked)
            self.ledger.note_request(asked, self._model)
        if self._calls[site.caller] <= _STEPS_FOR_TERMS:
            self._settle(list(self._terms.examine(asked, lost)))
            self.uses.note_ops(asked.ancestry.ops)
        for target in op.inputs:
            target.was_target = True

    def _examine_untraced(self, request: Request, site: Site, gradients: List[Any]) -> None:
        self.may_differ_in_graphs = True
        reason = "it is not a plain eager tensor or variable, on a tape opened while tracing"
        cause = Cause(CANNOT_TELL, site.place, reason)
        for index, (held, gradient) in enumerate(zip(request.sources, gradients)):
            value = self.value_of(gradient)
            if gradient is None and getattr(held, "trainable", True):
                self._settle([Conclusion(cause, SYMPTOMS["none"], name_of(held, index))])
            elif value is not None and not value.is_finite and not self._parts.scales_losses:
                self._settle([Conclusion(cause, SYMPTOMS["nan"], name_of(held, index))])

    def _name(self, held: Any, value: Value, index: int) -> str:
        if value.name is None:
            value.name = name_of(held, index)
        return value.name

    def _settle(self, conclusions: Sequence[Conclusion]) -> None:
        known = len(self._settled)
        for each in conclusions:
            self._settled.setdefault((each.cause[:2], each.symptom, each.name), each)
        if len(self._settled) > known:
            self._on_news()
