"""Say why a weight that the loss depends on never moves, and tell that from what is meant."""

import re
from collections import Counter
from typing import Iterator, List, Optional, Set

from gradwatch.inside.intercept import keras_private
from gradwatch.inside.intercept.places import Place
from gradwatch.inside.source import queries as source
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.why.cause import Cause, Conclusion, at
from gradwatch.inside.why.weights import Ledger, Training, Weight

SYMPTOM = "no update"
_FIXED_ON_PURPOSE = re.compile(
    r"(?i)target|teacher|frozen|fixed|base|backbone|pretrain|extractor|vgg|momentum"
    r"|(\b|_)(ema|old|ref|reference|true|data|inputs?|labels?)(\b|_)|^[xy](\b|_)"
)
_METHODS = ("__init__", "build", "call", "__call__")
_STEPS_TO_BE_SURE = 3


class Unmoved:
    """`is_cut_short` says that the script went on after the steps that were seen."""

    def __init__(self, ledger: Ledger, tracer: Tracer, parts: Parts, is_cut_short: bool) -> None:
        self._ledger, self._tracer, self._parts = ledger, tracer, parts
        executed = {place for caller in ledger.trainings for place in caller}
        self._files: Set[str] = {place.file for place in executed}
        self._files |= {w.made_at.file for w in ledger.weights.values() if w.made_at}
        self._may_train_later = is_cut_short and source.has_other_training(executed)

    def conclusions(self) -> Iterator[Conclusion]:
        for training in self._ledger.trainings.values():
            still = [w for w in training.reached if not w.has_moved and w.is_meant_to_train]
            still.sort(key=lambda weight: weight.value.serial)
            found = [self._conclusion(training, weight) for weight in still]
            yield from filter(None, found)
            if not training.sources and not any(found):
                yield Conclusion(self._no_sources(training), SYMPTOM, None)
            explanation = "it is given another variable's gradient: the lists are in two orders"
            for weight in training.mixed_up if len(training.mixed_up) > 1 else ():
                cause = Cause("mixed_up", training.applied_at, explanation)
                yield Conclusion(cause, "wrong update", weight.name)

    def _conclusion(self, training: Training, weight: Weight) -> Optional[Conclusion]:
        if weight.value in training.sources and not weight.is_frozen:
            cause = self._not_updated(training, weight) if weight.has_gradient else None
            return cause and Conclusion(cause, SYMPTOM, weight.name)
        if training.sources and not self._trains(training):
            return None
        if weight.is_frozen:
            return self._frozen(training, weight)
        if weight.was_source or source.is_set_by_hand(weight.name, self._files):
            return None
        cause = self._made_anew(training, weight) or self._untracked(training, weight)
        if cause is not None:
            is_remark = cause.name == "untracked" and self._is_named_as_fixed(weight)
            return Conclusion(cause, SYMPTOM, weight.name, is_remark)
        if not training.sources:
            return Conclusion(self._no_sources(training), SYMPTOM, weight.name)
        return self._left_out(training, weight)

    def _trains(self, training: Training) -> bool:
        return training.applied_at is not None or any(value.update for value in training.sources)

    def _trained_weights(self, training: Training) -> List[Weight]:
        return [weight for weight in training.reached if weight.value in training.sources]

    def _not_updated(self, training: Training, weight: Weight) -> Optional[Cause]:
        others = self._trained_weights(training)
        if weight.was_applied:
            is_stuck = training.finite_updates >= _STEPS_TO_BE_SURE
            return self._too_small(training) if is_stuck and not _any_moved(others) else None
        if training.applied_at is not None and not weight.value.update:
            explanation = "it has a gradient, but is not among the pairs that are applied"
            is_later = self._may_train_later or source.is_set_by_hand(weight.name, self._files)
            return None if is_later else Cause("not_applied", training.applied_at, explanation)
        if training.steps < _STEPS_TO_BE_SURE or _any_moved(others):
            return None
        if weight.rebound_at is not None:
            explanation = "this line makes a new tensor, and leaves the variable as it was"
            return Cause("replaced_variable", weight.rebound_at, explanation)
        if self._parts.last_optimizer is not None and not source.has_updates(self._files):
            explanation = "its gradient is computed, and no line gives it to the optimizer"
            return Cause("not_applied", training.site.place, explanation, details=("never",))
        return None

    def _too_small(self, training: Training) -> Optional[Cause]:
        optimizer = getattr(training.optimizer, "inner_optimizer", training.optimizer)
        with self._tracer.muted():
            rate = keras_private.constant_learning_rate(optimizer)
        held = self._tracer.value_of(getattr(optimizer, "learning_rate", None))
        # A warm-up may start at zero, and an optimizer may gather several steps.
        is_scheduled = rate is None or (held is not None and held.assignments > 1)
        if is_scheduled or getattr(optimizer, "gradient_accumulation_steps", None):
            return None
        place = self._parts.made_at(optimizer) or training.applied_at
        explanation = f"the updates change no weight at all, at a learning rate of {rate:g}"
        return Cause("vanishing_update", place, explanation)

    def _frozen(self, training: Training, weight: Weight) -> Conclusion:
        is_wanted, place = self._parts.wish_for(weight.layer) or (False, None)
        if is_wanted:
            explanation = "it is made trainable here, and is still frozen when the model trains"
            cause = Cause("frozen", place, explanation, details=("still",))
            return Conclusion(cause, SYMPTOM, weight.name)
        wishes = filter(None, map(self._parts.wish_for, weight.owners))
        place = next((where for wish, where in wishes if not wish), None)
        is_fault = not training.sources or (place is not None and _is_new_head(training, weight))
        explanation = "it is frozen" if training.sources else "it is frozen, as is every weight"
        cause = Cause("frozen", place or weight.made_at or weight.read_at.place, explanation)
        return Conclusion(cause, SYMPTOM, weight.name, not is_fault)

    def _made_anew(self, training: Training, weight: Weight) -> Optional[Cause]:
        made = weight.value.op
        first_steps = Counter(
            step
            for other, step in training.reached.items()
            if made and other.value.op and other.value.op.site.caller == made.site.caller
        )
        if len(first_steps) < max(training.steps, 2):
            return None
        explanation = "it is made anew at every step, so what it learns is lost"
        return Cause("made_anew", weight.made_at, explanation)

    def _untracked(self, training: Training, weight: Weight) -> Optional[Cause]:
        model = (
            training.model if training.model is not None else next(iter(weight.owners[::-1]), None)
        )
        made = weight.value.op
        is_a_part = weight.layer is not None or training.model is not None
        is_a_part |= made is not None and any(c.code.co_name in _METHODS for c in made.site.stack)
        if model is None or not is_a_part:
            return None
        with self._tracer.muted():
            tracked = set(self._tracer.values_of(list(model.trainable_variables)))
        if weight.value in tracked or not training.sources <= tracked:
            return None
        # A model's own step may run other models that it does not mean to train.
        if weight.layer is not None and weight.may_be_loaded:
            return None
        explanation = f"{type(model).__name__}.trainable_variables does not list it"
        details = ["layer" if weight.layer is not None else "variable"]
        if not hasattr(model, "add_weight"):
            details.insert(0, "module")
        elif weight.layer is None and any(type(o).__name__ == "Lambda" for o in weight.owners[:1]):
            details.insert(0, "Lambda")
        place = weight.made_at or weight.read_at.place
        return Cause("untracked", place, explanation, details=tuple(details))

    def _no_sources(self, training: Training) -> Cause:
        return Cause("no_sources", _list_place(training), "the list of sources is empty")

    def _left_out(self, training: Training, weight: Weight) -> Optional[Conclusion]:
        trains_layers = any(w.layer is not None for w in self._trained_weights(training))
        if weight.layer is not None and not trains_layers:
            # An input is being optimised through a fixed model.
            return None
        is_data = weight.layer is None and trains_layers and len(weight.variable.shape) > 1
        is_inference = any("training=False" in call.place.source for call in weight.read_at.stack)
        is_meant = weight.may_be_loaded or is_data or is_inference or self._may_train_later
        place = _list_place(training)
        note = f"It is used at {at(weight.read_at.place, place)}."
        cause = Cause("left_out", place, "the loss uses it, but it is no source", None, note)
        return Conclusion(cause, SYMPTOM, weight.name, is_meant or self._is_named_as_fixed(weight))

    def _is_named_as_fixed(self, weight: Weight) -> bool:
        names = [weight.name.replace("self.", ""), *weight.owner_names]
        return any(_FIXED_ON_PURPOSE.search(name) for name in names)


def _any_moved(weights: List[Weight]) -> bool:
    return any(weight.has_moved for weight in weights)


def _is_new_head(training: Training, weight: Weight) -> bool:
    """A model's last layer, frozen with the random values that it was born with."""
    last = next(each for each in training.reached if each.layer is not None)
    trained = [each for each in training.reached if each.value in training.sources and each.owners]
    is_same_model = any(each.owners[-1] is weight.owners[-1] for each in trained)
    is_last = last.layer is weight.layer and len(weight.owners) == 2
    return is_last and is_same_model and not weight.may_be_loaded


def _list_place(training: Training) -> Optional[Place]:
    stack = training.site.stack
    return source.where_sources_were_listed(stack[-1]) if stack else None
