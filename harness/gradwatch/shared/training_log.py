"""What one side of `compare` did in its first steps: log.json, and a .npy file for each array."""

import functools
import hashlib
import json
import os
from typing import Any, Dict, List, NamedTuple, Optional, Set

import numpy as np

from gradwatch.shared.numeric.agreement import Gap, computable, gap_between
from gradwatch.shared.numeric.tolerances import Array
from gradwatch.shared.summaries import gap_between_summaries, summarise

# The kinds of event, with the names that they have in log.json.
FIRST_USE, ROUND, GRADIENTS, UPDATE = "met", "opened", "asked", "applied"
# Who made a variable: one of Keras's own layers, a layer of the script's, or neither.
KERAS_LAYER, OWN_LAYER, NO_LAYER = "keras layer", "own layer", ""


class VariableIdentity(NamedTuple):
    """What tells a variable from others of its shape, since names and order vary with Keras.

    Attributes:
        role: What it is to its layer, such as "kernel". It is empty for any other variable.
        source: The text of the line that made the variable or its layer.
        rank: How many variables or layers that line had made before.
        words: The parts of its path, such as "dense" and "kernel", without their numbers.
    """

    name: str
    shape: List[int]
    role: str
    source: str
    rank: int
    words: List[str]
    file: Optional[str]
    line: Optional[int]
    owner: str = NO_LAYER
    is_integer: bool = False


class LoggedGradient(NamedTuple):
    """The gradient for one source.

    Attributes:
        variable: The variable's number, or None if the source is a tensor.
        values: The file of its values, or None if the gradient was None.
        indices: The file of its indices, if it was a `tf.IndexedSlices`.
    """

    variable: Optional[int]
    values: Optional[str]
    indices: Optional[str] = None


class LogEvent(NamedTuple):
    """One thing that happened. The fields after `values` are only for computed gradients.

    Attributes:
        values: The file of each variable that has changed, by the variable's number as text.
        targets: The files of what was differentiated.
        fingerprints: Two files: for the tensors that led to the targets, and for their gradients.
        draws: The sizes of the random tensors that led to the targets, by the text of their line.
    """

    kind: str
    step: int
    values: Dict[str, str]
    targets: List[str] = []  # noqa: RUF012
    gradients: List[LoggedGradient] = []  # noqa: RUF012
    dtypes: List[str] = []  # noqa: RUF012
    fingerprints: List[str] = []  # noqa: RUF012
    draws: Dict[str, List[int]] = {}  # noqa: RUF012
    is_jacobian: bool = False


class TrainingLog:
    """The old side writes this, and the new side reads it. Its public attributes are log.json."""

    def __init__(self, folder: str) -> None:
        self._folder, self._files = folder, 0
        self.format = 2
        self.variables: List[VariableIdentity] = []
        self.events: List[LogEvent] = []
        # The files of the variables' starting values that came from TensorFlow's random ops.
        self.drawn: List[str] = []
        # The files of each batch, and of each result of an augmentation layer.
        self.shared: Dict[str, List[str]] = {}
        # Their summaries, which remain in a snapshot that holds no batches.
        self.shared_summaries: Dict[str, List[List[float]]] = {}
        self.has_random_pipeline = False
        # The release of Keras whose augmentation layers ran.
        self.augmented_by = ""
        # The kinds of random tensor, such as "initial weights", of which two were identical.
        self.drawn_alike: List[str] = []
        # Whether gradwatch stopped the script before its end.
        self.is_cut_short = False
        # In a snapshot, these files hold a summary in place of their array.
        self.summarised: List[str] = []
        # In a snapshot, names and lines of code are digests that were made with this salt.
        self.salt = ""

    @classmethod
    def read(cls, folder: str) -> "TrainingLog":
        log = cls(folder)
        with open(log.path("log.json"), encoding="utf-8") as stream:
            stored = {"format": 1, **json.load(stream)}
        vars(log).update((name, held) for name, held in stored.items() if not name.startswith("_"))
        log.variables = [VariableIdentity(*row) for row in log.variables]
        events = (LogEvent(*row) for row in log.events)
        log.events = [
            event._replace(gradients=[LoggedGradient(*row) for row in event.gradients])
            for event in events
        ]
        return log

    def write(self) -> None:
        fields = {name: held for name, held in vars(self).items() if not name.startswith("_")}
        with open(self.path("log.json"), "w", encoding="utf-8") as stream:
            json.dump(fields, stream)

    def path(self, file: str) -> str:
        return os.path.join(self._folder, os.path.basename(file))

    def store(self, array: Array) -> str:
        """Write an array to a new file, and return the file's name."""
        self._files += 1
        file = f"{self._files}.npy"
        stored = computable(array) if array.dtype.name == "bfloat16" else array
        np.save(self.path(file), stored, allow_pickle=False)
        return file

    def load(self, file: str) -> Array:
        # Only large arrays are mapped into memory, since an empty one cannot be.
        mode: Any = "r" if os.path.getsize(self.path(file)) > 2**16 else None
        return np.load(self.path(file), mmap_mode=mode, allow_pickle=False)

    def summary(self, file: str) -> Array:
        return self.load(file) if file in self.summarised else summarise(self.load(file))

    def is_zero(self, file: str) -> bool:
        return not np.any(self.load(file)[1:] if file in self.summarised else self.load(file))

    def gap_to(
        self, file: str, array: Array, start: Optional[str] = None, epsilon: float = 0.0
    ) -> Gap:
        """Measure how far `array` is from a stored one, or their changes from the file `start`."""
        if file in self.summarised or start in self.summarised:
            origin = self.summary(start) if start else None
            return gap_between_summaries(self.summary(file), summarise(array), origin, epsilon)
        return gap_between(self.load(file), array, self.load(start) if start else None, epsilon)

    def trained(self) -> Set[int]:
        """Return the numbers of the variables that got a gradient or an optimizer's update."""
        numbers = {int(n) for event in self.events if event.kind == UPDATE for n in event.values}
        gradients = (each for event in self.events for each in event.gradients if each.values)
        return numbers | {each.variable for each in gradients if each.variable is not None}

    def as_stored(self, text: str) -> str:
        """Return a name or a line of code in the form in which this log holds it."""
        return salted_digest(text, self.salt) if self.salt and text else text

    def readable_identity(self, number: int) -> VariableIdentity:
        """Return a variable's identity for a report, without a digest in place of its line."""
        return self.variables[number]._replace(source="") if self.salt else self.variables[number]

    def identity_as_stored(self, identity: VariableIdentity) -> VariableIdentity:
        # Only the last part of a role counts: Keras 2's depthwise_kernel is Keras 3's kernel.
        return identity._replace(
            role=self.as_stored(identity.role.split("_")[-1]),
            source=self.as_stored(identity.source),
            words=list(map(self.as_stored, identity.words)),
        )


@functools.lru_cache(maxsize=None)
def salted_digest(text: str, salt: str, iterations: int = 10_000) -> str:
    """Return a digest that tells texts apart, and is too short and too slow to recover one from."""
    data = text.encode("utf-8", "backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", data, salt.encode(), iterations, dklen=4).hex()
