"""What both sides do alike: follow the variables, count the steps, and stop after the last.

A **round** begins when a tape opens, and is where the sides are put back in step. A **step** is
one update of a variable.
"""

import contextlib
import gc
import sys
import threading
import traceback
import weakref
from types import FrameType
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence

import tensorflow as tf

from gradwatch.inside.compare import marks
from gradwatch.inside.compare.chance import Chance, is_draw
from gradwatch.inside.compare.graph import Backward, Graph
from gradwatch.inside.compare.names import PublicNames, name_of_part
from gradwatch.inside.compare.variables import (
    Variable,
    Variables,
    is_from_keras,
    is_inside_keras_layer,
    running_objects,
)
from gradwatch.inside.intercept import keras_private, tf_private
from gradwatch.inside.intercept.eager import script_wants_graphs
from gradwatch.inside.intercept.interceptor import Interceptor
from gradwatch.inside.intercept.listener import Action, Request
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.pipelines import InputPipelines
from gradwatch.inside.intercept.places import Place, frames, is_library_arithmetic, user_place
from gradwatch.inside.trace.parts import Parts, is_loss_scaler, maker_of
from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Op, Site, TapeRecord, Value
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.why.uses import Uses
from gradwatch.shared.protocol.findings import short_path
from gradwatch.shared.protocol.messages import Compared, ScriptReport

_WRITES = ("Assign", "ResourceScatter", "ResourceApply", "ResourceSparseApply", "ResourceStrided")
# For a script that accumulates gradients, never updates, or leaves an optimizer waiting.
_MOST_ROUNDS_PER_STEP = 16


class Answered(NamedTuple):
    request: Request
    site: Site
    # For each source; None for a tensor.
    variables: List[Optional[Variable]]
    gradients: List[Any]
    graph: Graph
    # The model has masks, and a recurrent layer that passes none on.
    has_dropped_a_mask: bool

    @property
    def draws(self) -> Dict[str, List[int]]:
        sizes: Dict[str, List[int]] = {}
        for value in self.graph.values:
            mark = self.graph.mark_of(value)
            if mark and value.op and value.op.place and is_draw(value.op.name):
                sizes.setdefault(value.op.place.source, []).append(mark.entries)
        return {line: sorted(each) for line, each in sizes.items()}


class SharedTensors(NamedTuple):
    """A batch, or the inputs or results of an augmentation layer, which is then named."""

    key: str
    tensors: List[Any]
    place: Optional[Place]
    layer: Optional[str] = None
    is_input: bool = False
    keras: str = ""


class Observer(Tracer):
    """A subclass writes a snapshot or follows one, through the `_on_` methods."""

    def __init__(self, limit: int, stop: Callable[[], None]) -> None:
        patches = Patches()
        self._parts = Parts(Patches())
        super().__init__(patches, self._parts, follows_lines=False)
        self._limit, self._stop = limit, stop
        self.variables, self.names = Variables(), PublicNames()
        self.pipelines = InputPipelines(patches, self._on_element)
        self.chance = Chance(patches, self.pipelines)
        self.step = self.steps = self._rounds = 0
        self.is_cut_short = False
        #: What the script raised, if it did.
        self.error: Optional[BaseException] = None
        self._marks: Any = weakref.WeakKeyDictionary()
        self._outputs: Any = weakref.WeakKeyDictionary()
        self._layer_outputs: Any = weakref.WeakKeyDictionary()
        self._backward: Optional[Backward] = None
        self._uses = Uses()
        self._fit_batches = 0
        self._drawn: Any = weakref.WeakSet()
        # The optimizers that have not updated a variable yet, and where each was made.
        self._waiting: Any = weakref.WeakKeyDictionary()
        self._has_new_optimizers = self._has_updates = self._has_applied = False
        self._counts_tapes_of_layers = self._trains_in_a_thread = False
        self._is_new_round_due = True
        self._has_masks = self._has_dropped_a_mask = self._has_draws = False
        # Replicas take turns, and one may wait inside its optimizer for the others.
        self._here = threading.local()
        self._graphs: List[str] = []
        self._ran_functions = self._may_differ_in_graphs = False
        self._failure: Optional[str] = None
        Interceptor(self, patches)

    def _on_variable(self, variable: Variable) -> None:
        """Before its first use."""

    def _on_round(self) -> None:
        """Also once at the end."""

    def _on_gradients(self, answered: Answered) -> List[Any]:
        """Returns the gradients that the script is to get."""
        return answered.gradients

    def _on_update(self, optimizer: Any, variables: List[Variable]) -> None:
        pass

    def _on_share(self, shared: SharedTensors) -> List[Any]:
        return shared.tensors

    def _conclude(self, report: ScriptReport) -> ScriptReport:
        return report

    def report(self) -> ScriptReport:
        """Once, when the script has ended or is stopped."""
        report = ScriptReport(
            steps=self.steps,
            ran_functions_eagerly=self._ran_functions,
            uses=self._uses.differentiated(),
            may_differ_in_graphs=self._may_differ_in_graphs,
            compared=Compared(
                variables=len([*self.variables]),
                parts=self.names.of_parts(),
                has_draws=self._has_draws,
                unchecked=tuple(self._missing_updates()),
            ),
        )
        try:
            if self._failure is None:
                with self.muted(), tf.init_scope():
                    self._on_round()
                    return self._conclude(report)
        except Exception as error:
            self._note_failure(error)
        return report._replace(compared=Compared(failure=self._failure))

    def part_made(self, part: Any) -> None:
        # `Parts` hears of it later, and so cannot say yet.
        place = maker_of(part)
        if place is not None and not is_loss_scaler(part):
            self.variables.note_part(part, place)
            self.names.note_part(part)
            if hasattr(part, "apply_gradients"):
                self._waiting[part], self._has_new_optimizers = place, True

    def weight_added(self, layer: Any, weight: Any) -> None:
        self.variables.note_weight(layer, weight)

    def layer_called(self, layer: Any, call: Action) -> Any:
        """Each Keras turns draws into flips, crops and angles in a way of its own."""
        began, draws, name = self.time, self.chance.draws, type(layer).__name__
        result = call()
        is_augmenting = name.startswith(("Rand", "AugMix", "MixUp", "CutMix"))
        if is_augmenting and is_from_keras(layer) and self.chance.draws > draws:
            key, place = self.chance.key_for(name), self._parts.made_at(layer)
            library = sys.modules[type(layer).__module__.partition(".")[0]]
            keras = f"{library.__name__} {getattr(library, '__version__', tf.__version__)}"
            self._share(SharedTensors(f"{key} input", [], place, name, True), layer_inputs())
            result = self._share(SharedTensors(key, [], place, name, keras=keras), result)
        self._has_masks |= name == "Masking" or vars(layer).get("mask_zero") is True
        if self._has_masks and vars(layer).get("return_sequences"):
            self._has_dropped_a_mask |= not layer.supports_masking
        if self.open_tapes and self._parts.made_at(layer) is not None:
            for value in self.values_of(tf_private.flatten(result)):
                # The innermost layer that made it.
                if value.op and value.op.time > began and value not in self._layer_outputs:
                    self._layer_outputs[value] = name_of_part(layer), self._parts.made_at(layer)
        return result

    def variable_read(self, variable: Any) -> None:
        if self.is_muted:
            return
        with self._guarded():
            met = self.variables.meet(variable)
            if met is not None:
                met.is_drawn = self.value_of(met.handle) in self._drawn
                self._on_variable(met)

    def op_ran(self, name: str, inputs: Sequence[Any], attrs: Any, outputs: Sequence[Any]) -> None:
        if name == "VarHandleOp":
            self.variables.note_handle(outputs[0])
        written = self.variables.of(inputs[0]) if name.startswith(_WRITES) else None
        is_applying = getattr(self._here, "is_applying", False)
        if written is not None:
            written.is_changed = True
            written.written_at = None if is_applying else self.user_code.site()
            if is_applying or written.had_gradient:
                self._has_updates = True
            if self._waiting:
                running = set(map(id, running_objects()))
                for optimizer in list(self._waiting):
                    if id(optimizer) in running:
                        del self._waiting[optimizer]
        if not is_applying:
            super().op_ran(name, inputs, attrs, outputs)
        if written is not None:
            written.is_drawn = self.value_of(written.handle) in self._drawn

    def tape_opened(self, tape: Any) -> None:
        is_outermost = not (self.open_tapes or self.is_muted or self._backward)
        is_own = tf.executing_eagerly() and not is_library_arithmetic()
        # Keras 2 opens a tape in every call of a Lambda layer, even in `evaluate`.
        is_training = self._counts_tapes_of_layers or not is_inside_keras_layer()
        if is_outermost and is_own and is_training and _is_first_replica():
            self._begin_round()
        super().tape_opened(tape)

    def model_fitted(self, model: Any, x: Any, y: Any, fit: Action) -> Any:
        """Only a listener that hears of `fit` hears of its batches."""
        return fit()

    def batch_trained(self, model: Any, batch: Any, step: Callable[..., Any]) -> Any:
        if not tf.executing_eagerly() or not self.pipelines.may_vary:
            return step()
        self._fit_batches += 1
        shared = SharedTensors(f"fit batch {self._fit_batches}", [], user_place())
        return step(self._share(shared, batch))

    def _on_element(self, element: Any) -> Any:
        is_wanted = self.pipelines.may_vary and not self.pipelines.is_running
        if not is_wanted or not tf.executing_eagerly() or self.chance.is_asked_by_keras():
            return element
        return self._share(SharedTensors(self.chance.key_for("batch"), [], user_place()), element)

    def function_called(
        self, function: Any, arguments: Sequence[Any], options: Dict[str, Any], call: Action
    ) -> Any:
        if self.is_muted or not tf.executing_eagerly() or not script_wants_graphs():
            return call()
        self._ran_functions = True
        self._may_differ_in_graphs |= tf_private.uses_xla(function)
        return self._as_graph("xla" if tf_private.uses_xla(function) else "graph", call)

    def gradients_asked(self, request: Request, compute: Action) -> Any:
        if self.is_muted or self._backward is not None or not tf.executing_eagerly():
            self._may_differ_in_graphs |= not tf.executing_eagerly()
            return compute()
        is_main = threading.current_thread() is threading.main_thread()
        self._trains_in_a_thread |= not (is_main or tf.distribute.has_strategy())
        variables = [self.variables.of(source) for source in request.sources]
        updates = [variable.updates for variable in variables if variable]
        self._stop_if(min(updates, default=0) >= self._limit)
        self._set_step(1 + min(updates, default=self._most_updates()))
        site, backward = self.user_code.site(), Backward()
        self._backward = backward
        try:
            result = self.answer(request, site, compute)
        finally:
            self._backward = None
        self._is_new_round_due |= all(
            tape is self.tapes.get(request.tape) for tape in self.open_tapes
        )
        gradients = tf_private.flatten(result)
        if len(gradients) != len(variables):
            return result
        with self._guarded():
            targets = self.values_of(request.targets)
            ancestry = Ancestry(targets, self.tapes.get(request.tape) or TapeRecord(site))
            self._uses.note_ops(ancestry.ops)
            for variable, gradient in zip(variables, gradients):
                if variable is not None and gradient is not None:
                    variable.had_gradient = variable.awaits_update = True
            graph = Graph(targets, ancestry, self._marks.get, backward, self._layer_outputs)
            given = self._on_gradients(
                Answered(request, site, variables, gradients, graph, self._has_dropped_a_mask)
            )
        self.age()
        return tf_private.pack_like(result, list(map(in_place_of, gradients, given)))

    def gradients_applied(
        self, optimizer: Any, gradients: List[Any], variables: List[Any], apply: Callable[..., Any]
    ) -> Any:
        if tf.executing_eagerly():
            self._count_untaped_update(variables)
        self._here.is_applying = True
        try:
            result = apply(gradients)
        finally:
            self._here.is_applying = False
        self._has_applied = self._is_new_round_due = True
        with self._guarded():
            if tf.executing_eagerly():
                for variable in filter(None, map(self.variables.of, variables)):
                    variable.updates, variable.awaits_update = variable.updates + 1, False
                changed = [v for v in self.variables if v.is_changed and v.written_at is None]
                self._on_update(optimizer, changed)
        return result

    def _count_untaped_update(self, updated: List[Any]) -> None:
        """An update is a step even if no tape gave its gradients, as in evolution strategies."""
        copies = [copy for each in updated for copy in keras_private.tensorflow_variables(each)]
        for copy in copies:
            self.variable_read(copy)
        variables = [variable for variable in map(self.variables.of, copies) if variable]
        if variables and not any(v.had_gradient for v in self.variables):
            done = min(variable.updates for variable in variables)
            self._stop_if(done >= self._limit)
            if done >= _MOST_ROUNDS_PER_STEP * self._limit:
                self.end()
            self._set_step(done + 1)

    def _begin_round(self) -> None:
        if not self._is_new_round_due:
            return
        self._is_new_round_due = False
        for variable in self.variables:
            if variable.is_changed and variable.awaits_update:
                variable.updates, variable.awaits_update = variable.updates + 1, False
        updates = [variable.updates for variable in self.variables if variable.had_gradient]
        self._stop_if(min(updates, default=0) >= self._limit)
        if self._rounds >= _MOST_ROUNDS_PER_STEP * self._limit:
            self.end()
        self._rounds += 1
        self.chance.begin_round()
        with self._guarded():
            self._on_round()

    def _stop_if(self, has_enough: bool) -> None:
        """A generator that trains once in five steps is waited for."""
        if has_enough and not self._waiting_optimizers():
            self.end()

    def _waiting_optimizers(self) -> List[Place]:
        """Keras makes and drops optimizers while it saves a model. Those will never step."""
        if self._waiting and self._has_new_optimizers:
            self._has_new_optimizers = False
            gc.collect()
        return sorted(set(self._waiting.values()))

    def _missing_updates(self) -> Iterator[str]:
        advice = " To wait longer, give more --steps." if self.is_cut_short else ""
        if self._trains_in_a_thread:
            yield "the script trains in a thread, whose updates cannot be seen."
        elif self.steps and not self._has_updates:
            yield f"gradients were computed, but no variable was updated.{advice}"
        elif self.is_cut_short:
            for place in self._waiting_optimizers():
                where = f"{short_path(place.shown_file)}:{place.line}"
                yield f"the optimizer that is made at {where} has not updated any variable.{advice}"

    def end(self) -> None:
        """Never returns."""
        self.is_cut_short = True
        self._stop()

    def _set_step(self, step: int) -> None:
        self.step, self.steps = step, max(self.steps, step)

    def _most_updates(self) -> int:
        return max((variable.updates for variable in self.variables), default=0)

    def _as_graph(self, mode: str, call: Action) -> Any:
        self._graphs.append(mode)
        try:
            return call()
        finally:
            self._graphs.pop()

    def _share(self, shared: SharedTensors, structure: Any) -> Any:
        own = tf.nest.flatten(structure, expand_composites=True)
        if not all(part is None or isinstance(part, tf_private.EagerTensor) for part in own):
            return structure
        with self._guarded():
            tensors = [part for part in own if part is not None]
            given = iter(self._on_share(shared._replace(tensors=tensors)))
        parts = [part if part is None else in_place_of(part, next(given)) for part in own]
        return tf.nest.pack_sequence_as(structure, parts, expand_composites=True)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """An error of gradwatch's own must not pass for the script's."""
        try:
            with self.muted():
                yield
        except Exception as error:
            self._note_failure(error)
            self._stop()

    def _note_failure(self, error: Exception) -> None:
        traceback.print_exc(file=sys.stderr)
        self._failure = f"{type(error).__name__}: {error}"

    def _on_op(self, op: Op, api_frame: Optional[FrameType]) -> None:
        if self.open_tapes and op.forward is None:
            self._has_draws |= is_draw(op.name) and not self.chance.is_initializing()
            op.site = self.names.with_distribution(op.site)
            if api_frame is not None:
                mode = "xla" if "xla" in self._graphs else "graph" if self._graphs else "reverse"
                with self.muted():
                    self._uses.note_call(op, api_frame, mode)
        is_own_loop = "while_loop" in op.site.through and not op.site.declared
        self._may_differ_in_graphs |= bool(self._graphs and self.open_tapes) and is_own_loop

    def _on_branch(self, value: Value, site: Site) -> None:
        self._on_export(value, site)

    def _on_export(self, value: Value, site: Site) -> None:
        is_by_user = not site.declared and not site.api.startswith("keras")
        is_applying = getattr(self._here, "is_applying", False)
        if self._graphs and self.open_tapes and is_by_user and not is_applying and site.place:
            words = ("numpy", "np.", "float(", "if ", "while", "cond", "for ")
            self._may_differ_in_graphs |= any(word in site.place.source for word in words)

    def _note_write(self, op: Op) -> None:
        """A variable is where a step starts, however it got its value."""

    def _measure(self, value: Value, array: Any) -> None:
        self._marks[value] = marks.mark_of(array)

    def _record(self, name: str, inputs: Sequence[Any], outputs: Sequence[Any], site: Site) -> Op:
        op = super()._record(name, inputs, outputs, site)
        values = [self.value_of(tensor) for tensor in outputs]
        is_write = name.startswith(_WRITES)
        sources = op.inputs[1:] if name == "AssignVariableOp" else op.inputs
        reads_values = name not in ("Shape", "ZerosLike", "OnesLike", "VariableShape")
        if is_draw(name) or (reads_values and any(value in self._drawn for value in sources)):
            self._drawn.update(op.inputs[:1] if is_write else filter(None, values))
        elif is_write:
            self._drawn.discard(op.inputs[0])
        self._outputs[op] = [value and weakref.ref(value) for value in values]
        return op

    def _follow(
        self, step: Callable[..., Any], op: Op, incoming: Any, unneeded: Sequence[int] = ()
    ) -> Any:
        results = super()._follow(step, op, incoming, unneeded)
        if self._backward is not None:
            for output, gradient in zip(self._outputs.get(op, ()), map(self.value_of, incoming)):
                if output and output() and gradient in self._marks:
                    self._backward.gradients[output()] = self._marks[gradient]
            outgoing = self.values_of(tf_private.flatten(results))
            self._backward.outgoing[op] = list(filter(None, map(self._marks.get, outgoing)))
        return results


def layer_inputs() -> Any:
    """Return the first argument of the layer whose call has just returned."""
    for frame in frames():
        if frame.f_code.co_name == "_layer_call":
            return frame.f_locals["arguments"][:1]
    return ()


def _is_first_replica() -> bool:
    """All replicas make one round, since releases switch between them at other points."""
    replica = tf.distribute.get_replica_context()
    return replica is None or not tf.get_static_value(replica.replica_id_in_sync_group)


def in_place_of(own: Any, given: Any) -> Any:
    """`given`, and where a tape is open, with the derivative of `own`."""
    if given is own or isinstance(own, tf.IndexedSlices) or own.shape != given.shape:
        return given
    if not (own.dtype.is_floating and tf_private.is_being_differentiated()):
        return given
    shift = tf.constant(tf_private.peek(given) - tf_private.peek(own), own.dtype)
    return own + shift
