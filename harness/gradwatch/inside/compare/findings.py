"""The differences found so far. One that repeats, or follows from another, is only counted."""

from typing import Any, Dict, List, Optional, Sequence, Tuple

import numpy as np

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.records import Op
from gradwatch.shared.numeric.agreement import Gap, computable
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.protocol.findings import few, short_path
from gradwatch.shared.protocol.messages import Difference
from gradwatch.shared.training_log import VariableIdentity

# Other draws of one distribution differ in spread by about this, over the root of their number.
_SAMPLING_ERROR = 4
_SMALLEST_SHIFT = 0.02
_SAMPLE = 2**16


class Findings:
    def __init__(self) -> None:
        self._differences: Dict[Tuple[Any, ...], Difference] = {}
        self._remarks: Dict[Tuple[str, str], List[str]] = {}
        # What explains any further difference in this round.
        self.cause: Optional[Tuple[Any, ...]] = None
        # Sentences that say what could not be compared, by the kind of reason.
        self.unchecked: Dict[str, str] = {}
        # Once the sides have had other random inputs, this says so: other values prove nothing.
        self.uncontrolled: Optional[str] = None
        # The line at which a pipeline that draws nothing gave another batch.
        self.other_batch_at: Optional[Place] = None
        # The names of the layers' weights that are not trained and have other values.
        self.other_weights: List[str] = []

    @property
    def differences(self) -> Tuple[Difference, ...]:
        return tuple(self._differences.values())

    @property
    def remarks(self) -> Tuple[str, ...]:
        return tuple(
            f"{place}{text.replace('{}', few(names))}"
            for (place, text), names in self._remarks.items()
        )

    def add(self, difference: Difference) -> Optional[Tuple[Any, ...]]:
        what, step = difference.what, difference.step
        if self.uncontrolled and what in ("loss", "gradient", "update"):
            self.unchecked.setdefault("random", self.uncontrolled)
            return None
        key = what, difference.file, difference.line, difference.api or difference.op
        known = self._differences.setdefault(key, difference)
        if known is not difference and known.step == step:
            known.variables.extend(n for n in difference.variables if n not in known.variables)
        elif known is not difference:
            self.count(key)
        return key

    def knows(self, what: str, op: Optional[Op]) -> bool:
        where = place_of(op)
        return any(key[:3] == (what, where["file"], where["line"]) for key in self._differences)

    def count(self, key: Tuple[Any, ...], following: int = 1) -> None:
        known = self._differences[key]
        self._differences[key] = known._replace(follows=known.follows + following)

    def remark(self, file: Optional[str], line: Optional[int], text: str, name: str = "") -> None:
        """`{}` in the text stands for the names of all that it is said of."""
        names = self._remarks.setdefault((f"{short_path(file)}:{line}: " if file else "", text), [])
        names += [name] * (name not in names)

    def remark_on_start(
        self, own: VariableIdentity, old: Array, new: Array, names: Sequence[str], is_drawn: bool
    ) -> None:
        ratio = _change_of_distribution(*(computable(x.ravel()[:_SAMPLE]) for x in (old, new)))
        if ratio is not None or not is_drawn:
            how = f"{ratio:.2f} times as widely spread as" if ratio else "other than"
            text = f"the initial weights of {{}} on {names[1]} are {how} on {names[0]}"
            self.remark(own.file, own.line, text, own.name)

    def note_not_finite(self, what: str, step: int) -> None:
        text = f"in step {step}, {what} is NaN or infinite on both sides, so it proves nothing. "
        self.unchecked.setdefault("finite", f"{text}`gradwatch why` finds where that starts.")

    def remark_on_draws(
        self, old: Sequence[str], new: Dict[str, Optional[Place]], names: Sequence[str]
    ) -> None:
        """Of the things that were drawn alike twice on one side only."""
        for what in sorted({*old} ^ {*new}):
            alike, apart = names if what in old else names[::-1]
            where = place_of(None, new.get(what))
            text = f"two draws of {what} give the very same values on {alike}, and not on {apart}"
            self.remark(where["file"], where["line"], text)


def place_of(op: Optional[Op], otherwise: Optional[Place] = None) -> Dict[str, Any]:
    """The fields of a `Difference` that say where."""
    written = op.written if op else None
    place = (written.place if written else None) or otherwise
    return {
        "file": place.shown_file if place else None,
        "line": place.line if place else None,
        "source": place.source if place else "",
        "op": written.name if written else None,
        "api": (written.site.api or None) if written else None,
    }


def amount(gap: Gap) -> str:
    if not gap.is_finite_alike:
        return "in its shape, or in being finite"
    return f"by {100 * gap.share:.2g}%" if gap.share < 0.1 else f"by {gap.share:.0%}"


def _change_of_distribution(old: Array, new: Array) -> Optional[float]:
    """The ratio of the spreads, 0 for another kind of change, or None for no change."""
    if not old.size or np.allclose(old, new, rtol=1e-3, atol=0, equal_nan=True):
        return None
    spreads = float(np.std(old)), float(np.std(new))
    if not min(spreads) > 0:
        return 0.0 if old.size > 1 or max(abs(old[0]), abs(new[0])) else None
    is_same_draw = old.size > 3 and abs(np.corrcoef(old, new)[0, 1]) > 0.9999
    error = _SMALLEST_SHIFT + (0 if is_same_draw else _SAMPLING_ERROR / np.sqrt(old.size))
    if abs(np.log(spreads[1] / spreads[0])) > error:
        return spreads[1] / spreads[0]
    return 0.0 if abs(np.mean(old) - np.mean(new)) > 2 * error * max(spreads) else None
