"""The ledger of every variable that a loss depends on: who asked for it, and whether it moved."""

import zlib
from typing import Any, Dict, List, Optional, Set, Tuple

import numpy as np

from gradwatch.inside.intercept import keras_private
from gradwatch.inside.intercept.places import Place, frames, name_of
from gradwatch.inside.source.queries import rebinds_what_it_reads
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.trace.paths import deciding_cut
from gradwatch.inside.trace.records import Op, Site, Value
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.why.cause import Asked
from gradwatch.inside.why.lost import is_update

# A script that makes new variables at every step must not make the ledger grow for ever.
_MOST_WEIGHTS = 20000


class Weight:
    """`owners` are the layers and modules whose calls first read it, the innermost first."""

    def __init__(self, variable: Any, value: Value, tracer: Tracer, parts: Parts) -> None:
        self.variable, self.value, self.name = variable, value, name_of(variable)
        self.read_at, self.fingerprint = tracer.user_code.site(), _fingerprint(variable)
        # Whether its value came from anywhere but its initializer, as far as tracing saw.
        self.may_be_loaded = value.op is None or value.assignments > 1
        self.has_moved = self.has_gradient = self.was_source = self.was_applied = False
        self.rebound_at: Optional[Place] = None
        self.owners = _owners()
        self.owner_names = [name_of(owner) for owner in self.owners]
        self.layer, self.is_frozen = None, False
        for owner in self.owners:
            for held in keras_private.trainable_by_design(owner):
                if self.layer is None and tracer.value_of(held) is value:
                    chain = [held, *self.owners]
                    self.layer = owner
                    self.is_frozen = not all(getattr(each, "trainable", True) for each in chain)
        self.made_at = parts.made_at(self.layer) if value.op is None else value.origin
        if self.layer is not None and keras_private.is_library_code(type(self.layer)):
            self.made_at = next(filter(None, map(parts.made_at, self.owners)), self.made_at)

    @property
    def is_meant_to_train(self) -> bool:
        return self.layer is not None or bool(self.variable.trainable)

    def is_used_by(self, model: Any) -> bool:
        return any(owner is model for owner in self.owners)


class Training:
    """What the requests from one place in the script have done, over all steps."""

    def __init__(self, site: Site) -> None:
        self.site, self.steps = site, 0
        self.sources: Set[Value] = set()
        # The weights with an uncut way to the loss, the nearest first, and the step that saw each.
        self.reached: Dict[Weight, int] = {}
        self.model: Any = None
        self.applied_at: Optional[Place] = None
        self.optimizer: Any = None
        self.finite_updates = 0
        self.mixed_up: List[Weight] = []


class Ledger:
    def __init__(self, tracer: Tracer, parts: Parts) -> None:
        self._tracer, self._parts = tracer, parts
        self.weights: Dict[Value, Weight] = {}
        self.trainings: Dict[Tuple[Place, ...], Training] = {}
        self._latest_answers: Dict[Training, Dict[Value, Value]] = {}

    def note_read(self, variable: Any) -> None:
        value = self._tracer.value_of(variable)
        is_new = value is not None and value not in self.weights and variable.dtype.is_floating
        if value is not None and is_new and len(self.weights) < _MOST_WEIGHTS:
            with self._tracer.muted():
                self.weights[value] = Weight(variable, value, self._tracer, self._parts)

    def note_movement(self) -> None:
        with self._tracer.muted():
            for weight in self.weights.values():
                if not weight.has_moved and weight.value.assignments:
                    weight.has_moved = _fingerprint(weight.variable) != weight.fingerprint

    def note_request(self, asked: Asked, model: Any) -> None:
        ancestry = asked.ancestry
        reached = [
            self.weights[value]
            for value in ancestry
            if value in self.weights and deciding_cut(ancestry.path_from(value)) is None
        ]
        training = self.note_step(asked.op.site, reached, model)
        training.sources.update(source.value for source in asked.sources)
        self._latest_answers[training] = {s.gradient: s.value for s in asked.sources if s.gradient}
        for source in asked.sources:
            weight, gradient = self.weights.get(source.value), source.gradient
            if weight is not None:
                weight.was_source = True
                weight.has_gradient |= bool(gradient and gradient.is_finite and gradient.size)

    def note_step(self, site: Site, reached: List[Weight], model: Any) -> Training:
        training = self.trainings.setdefault(site.caller, Training(site))
        training.steps += 1
        training.model = model
        for weight in reached:
            training.reached.setdefault(weight, training.steps)
        return training

    def note_update(self, optimizer: Any, gradients: List[Any], variables: List[Any]) -> None:
        pairs = [tuple(map(self._tracer.value_of, pair)) for pair in zip(gradients, variables)]
        applied = {variable for gradient, variable in pairs if gradient and variable}
        for value in applied & self.weights.keys():
            self.weights[value].was_applied = True
        for training, answers in self._latest_answers.items():
            if training.sources.isdisjoint(applied):
                continue
            training.applied_at, training.optimizer = self._tracer.user_code.site().place, optimizer
            training.finite_updates += all(g.is_finite for g, _ in pairs if g)
            # One tensor can be the gradient of several sources, so only a swap counts.
            for gradient, variable in pairs:
                is_anothers = gradient in answers and variable in answers.values()
                if is_anothers and gradient and answers[gradient] is not variable:
                    weight = self.weights.get(variable) if variable else None
                    if weight is not None and weight not in training.mixed_up:
                        training.mixed_up.append(weight)

    def note_op(self, op: Op) -> None:
        """`v = v - step` makes a tensor, and leaves the variable as it was."""
        if op.from_gradient and op.forward is None and is_update(op) and op.site.stack:
            weight = self.weights.get(op.inputs[0].held)
            if weight is not None and rebinds_what_it_reads(op.site.stack[-1]):
                weight.rebound_at = op.site.place

    def summary(self) -> str:
        """Of the variables whose gradients were asked for."""
        asked = [weight for weight in self.weights.values() if weight.was_source]
        if not asked:
            return ""
        got = sum(weight.has_gradient for weight in asked)
        moved = sum(weight.has_moved for weight in asked)
        if len(asked) == 1:
            subject = f"1 weight received {'gradients' if got else 'no usable gradient'}"
        elif got == len(asked):
            subject = f"{got} weights all received gradients"
        else:
            subject = f"{got} of {len(asked)} weights received gradients"
        if moved == got == len(asked):
            return f"{subject} and moved"
        return f"{subject}, and {moved or 'none'} moved"


def _owners() -> List[Any]:
    owners: List[Any] = []
    for frame in frames():
        if frame.f_code.co_name in ("call", "__call__"):
            owner = frame.f_locals.get("self")
            is_new = not any(owner is known for known in owners)
            if is_new and hasattr(type(owner), "trainable_variables"):
                if owners and keras_private.is_graph_of(owner, owners[-1]):
                    owners.pop()
                owners.append(owner)
    return owners


def _fingerprint(variable: Any) -> int:
    return zlib.crc32(np.asarray(variable.numpy()).tobytes())
