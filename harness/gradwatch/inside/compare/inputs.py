"""Decide whether random numbers explain why a batch differs from the old side's."""

from typing import Sequence, Set

from gradwatch.inside.compare.findings import KEEP_BATCHES, Findings
from gradwatch.inside.compare.side import BatchSource
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.summaries import summaries_agree
from gradwatch.shared.training_log import TrainingLog


class InputComparison:
    def __init__(self, log: TrainingLog, findings: Findings) -> None:
        self._log, self._findings = log, findings
        self._is_unedited = findings.how.is_same_script and findings.how.has_same_arguments
        self._other_inputs: Set[str] = set()

    def needs_old_batch(
        self, source: BatchSource, old: Sequence[Array], own: Sequence[Array]
    ) -> bool:
        """Given the summaries of both batches, return whether to go on with the old one.

        Where random numbers do not explain a change, the script keeps its own batch. The change
        is then reported if it shows in the loss.
        """
        findings = self._findings
        if not old or summaries_agree(old, own):
            return False
        if source.is_input:
            self._other_inputs.add(source.key)
            return False
        if len(old) != len(own) or not self._is_random(source):
            findings.other_batch_at = findings.other_batch_at or source.place
            return False
        what, (first, second) = source.layer or "the input pipeline", findings.names
        if source.key not in self._log.shared:
            findings.uncontrolled = (
                f"{what} draws random numbers and gives other results on {second}, and the "
                f"snapshot holds no batches to use in their place. {KEEP_BATCHES}"
            )
            return False
        if not self._is_unedited:
            findings.unchecked["edited"] = (
                f"{what} gives other results on {second}. It draws random numbers, but the script "
                "or its arguments have changed too, and either may be the cause. If the change is "
                "intended, save the snapshot again."
            )
        text = f"{{}} gave other random results on {second}, so those of {first} were used for both"
        findings.remark(None, None, text, what)
        return True

    def _is_random(self, source: BatchSource) -> bool:
        if source.layer:
            # One release of Keras turns the same random numbers into the same results.
            is_other_keras = source.keras != self._log.augmented_by
            return is_other_keras and f"{source.key} input" not in self._other_inputs
        if self._log.format == 1:
            return source.has_drawn
        sides = source.has_drawn, self._log.has_random_pipeline
        # One side may not have reached its first draw yet, unless an edit added or removed it.
        return any(sides) if self._is_unedited else all(sides)
