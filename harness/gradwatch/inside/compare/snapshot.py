"""One side's record: a log in JSON, and a .npy file for each array that it names."""

import json
import os
from typing import Any, Dict, List, NamedTuple, Optional

import numpy as np

from gradwatch.shared.numeric.agreement import computable
from gradwatch.shared.numeric.tolerances import Array

# A variable's first use; a tape or a `train_step` begins; a gradient; an optimizer's update.
MET, OPENED, ASKED, APPLIED = "met", "opened", "asked", "applied"


class Identity(NamedTuple):
    """What tells a variable from others of its shape, where Keras's names and order do not."""

    name: str
    shape: List[int]
    # Such as "kernel". Empty for a variable with no name.
    role: str
    # The line that made it or its layer, and how many that line had made before.
    source: str
    rank: int
    # Of its path, without numbers.
    words: List[str]
    file: Optional[str]
    line: Optional[int]


class Gradient(NamedTuple):
    """`variable` is None for a source that is a tensor, and `values` for no gradient."""

    variable: Optional[int]
    values: Optional[str]
    # For a sparse one.
    indices: Optional[str] = None


class Event(NamedTuple):
    """`values` names the file of each variable that has changed, by its number as text."""

    kind: str
    step: int
    values: Dict[str, str]
    targets: List[str] = []  # noqa: RUF012
    gradients: List[Gradient] = []  # noqa: RUF012
    dtypes: List[str] = []  # noqa: RUF012
    # Tables of marks: for the values under the targets, and for what backward steps gave.
    marks: List[str] = []  # noqa: RUF012
    # The sizes of the random draws under the targets, by the text of their line.
    draws: Dict[str, List[int]] = {}  # noqa: RUF012


class Snapshot:
    def __init__(self, folder: str) -> None:
        self._folder, self._files = folder, 0
        self.variables: List[Identity] = []
        self.events: List[Event] = []
        # Random values that no seed controls, such as augmented batches.
        self.shared: Dict[str, List[str]] = {}
        # What its own random draws gave alike twice, such as "initial weights".
        self.drawn_alike: List[str] = []
        # The script would have gone on.
        self.is_cut_short = False

    def store(self, array: Array) -> str:
        self._files += 1
        name = f"{self._files}.npy"
        stored = computable(array) if array.dtype.name == "bfloat16" else array
        np.save(os.path.join(self._folder, name), stored, allow_pickle=False)
        return name

    def load(self, name: str) -> Array:
        path = os.path.join(self._folder, os.path.basename(name))
        # An empty array cannot be mapped, and a small one is not worth it.
        mode: Any = "r" if os.path.getsize(path) > 2**16 else None
        return np.load(path, mmap_mode=mode, allow_pickle=False)

    def write_log(self) -> None:
        log = {name: held for name, held in vars(self).items() if not name.startswith("_")}
        with open(os.path.join(self._folder, "log.json"), "w") as stream:
            json.dump(log, stream)

    def read_log(self) -> "Snapshot":
        with open(os.path.join(self._folder, "log.json")) as stream:
            log = json.load(stream)
        self.variables = [Identity(*row) for row in log["variables"]]
        events = (Event(*row) for row in log["events"])
        self.events = [e._replace(gradients=[Gradient(*g) for g in e.gradients]) for e in events]
        self.shared, self.is_cut_short = log["shared"], log["is_cut_short"]
        self.drawn_alike = log["drawn_alike"]
        return self
