"""The differences found so far. One that repeats, or that follows from another, is only counted."""

from typing import Any, Dict, List, Optional, Sequence, Tuple

import numpy as np

from gradwatch.inside.intercept.places import Place
from gradwatch.inside.trace.records import Op
from gradwatch.shared.numeric.agreement import Gap, computable
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.protocol.findings import few, short_path
from gradwatch.shared.protocol.messages import Comparing, Difference
from gradwatch.shared.training_log import VariableIdentity

SIDES = ("old", "new")
KEEP_BATCHES = "Save the snapshot again with --keep-batches, if it may hold your data."
# The standard deviations of two samples of n values may differ by this, divided by the root of n.
_SAMPLING_ERROR = 4
_SMALLEST_SHIFT = 0.02
_LARGEST_SAMPLE = 2**16
_Key = Tuple[Any, ...]


class Findings:
    def __init__(self, how: Comparing) -> None:
        self.how, self.names = how, how.names or SIDES
        #: The step of the latest gradient or update, or 0 before the first.
        self.step = 0
        #: The difference that explains any further one in this round.
        self.cause: Optional[_Key] = None
        #: A sentence on what could not be compared, for each kind of reason.
        self.unchecked: Dict[str, str] = {}
        #: Once the sides have had different random inputs, this sentence says so. From then on,
        #: different values prove nothing.
        self.uncontrolled: Optional[str] = None
        #: The line that took a different batch from a pipeline which draws no random numbers.
        self.other_batch_at: Optional[Place] = None
        #: The names of the layers' weights that are not trained, and have different values.
        self.other_weights: List[str] = []
        self._differences: Dict[_Key, Difference] = {}
        self._remarks: Dict[Tuple[str, str], List[str]] = {}

    @property
    def differences(self) -> Tuple[Difference, ...]:
        return tuple(self._differences.values())

    @property
    def remarks(self) -> Tuple[str, ...]:
        remarks = self._remarks.items()
        return tuple(place + text.replace("{}", few(names)) for (place, text), names in remarks)

    def difference(
        self, what: str, names: List[str], text: str, where: Dict[str, Any]
    ) -> Difference:
        return Difference(what, max(self.step, 1), names, explanation=text, **where)

    def add(self, difference: Difference) -> Optional[_Key]:
        """Record a difference, or merge it with the one of its kind that its line already has."""
        if self.uncontrolled and difference.what in ("loss", "gradient", "update"):
            self.unchecked.setdefault("random", self.uncontrolled)
            return None
        key = difference.what, difference.file, difference.line, difference.api or difference.op
        known = self._differences.setdefault(key, difference)
        if known.step == difference.step:
            known.variables.extend([n for n in difference.variables if n not in known.variables])
        else:
            self._differences[key] = known._replace(follows=known.follows + 1)
        return key

    def add_cause(self, difference: Difference) -> None:
        self.cause = self.add(difference)

    def count_as_consequence(self) -> bool:
        """If this round has a cause, count one more difference as following from it."""
        if self.cause is not None:
            known = self._differences[self.cause]
            self._differences[self.cause] = known._replace(follows=known.follows + 1)
        return self.cause is not None

    def has_gradient_at(self, op: Optional[Op]) -> bool:
        where = place_of(op)
        return any(k[:3] == ("gradient", where["file"], where["line"]) for k in self._differences)

    def note_not_finite(self, what: str) -> None:
        text = (
            f"in step {self.step}, {what} is NaN or infinite on both sides, which proves nothing."
        )
        self.unchecked.setdefault("finite", f"{text} `gradwatch why` finds where that starts.")

    def on_each_side(self, *scalars: Array) -> str:
        pairs = zip(map(computable, scalars), self.names)
        return " and ".join(f"{scalar.item():.7g} on {name}" for scalar, name in pairs)

    def remark(self, file: Optional[str], line: Optional[int], text: str, name: str = "") -> None:
        """Add a remark. `{}` in its text is replaced by all the names that it was given with."""
        names = self._remarks.setdefault((f"{short_path(file)}:{line}: " if file else "", text), [])
        if name not in names:
            names.append(name)

    def remark_on_start(
        self, own: VariableIdentity, old: Array, new: Array, is_sample: bool
    ) -> None:
        """Random initial weights are worth a remark only if their distribution has changed."""
        samples = (computable(array.ravel()[:_LARGEST_SAMPLE]) for array in (old, new))
        ratio = _change_of_distribution(*samples)
        if ratio is not None or not is_sample:
            how = f"are {ratio:.2f} times as widely spread as" if ratio else "differ from those"
            text = f"the initial weights of {{}} on {self.names[1]} {how} on {self.names[0]}"
            self.remark(own.file, own.line, text, own.name)

    def remark_on_repeats(self, old: Sequence[str], new: Dict[str, Optional[Place]]) -> None:
        """Remark on each kind of random tensor that came out twice the same on one side only."""
        for what in sorted({*old} ^ {*new}):
            alike, apart = self.names if what in old else self.names[::-1]
            where = place_of(None, new.get(what))
            text = f"two draws of {what} give the very same values on {alike}, and not on {apart}"
            self.remark(where["file"], where["line"], text)


def place_of(op: Optional[Op], otherwise: Optional[Place] = None) -> Dict[str, Any]:
    """Return the fields of a `Difference` that say where it is."""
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
        return "in its shape, or in where it is NaN or infinite"
    return f"by {100 * gap.share:.2g}%" if gap.share < 0.1 else f"by {gap.share:.0%}"


def _change_of_distribution(old: Array, new: Array) -> Optional[float]:
    """Return the ratio of the standard deviations, 0 for another change, or None for no change."""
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
