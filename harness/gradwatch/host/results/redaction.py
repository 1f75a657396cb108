"""Take the user's data out of a training log, so that it can be committed as a snapshot."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gradwatch.shared.summaries import summarise
from gradwatch.shared.training_log import (
    KERAS_LAYER,
    OWN_LAYER,
    TrainingLog,
    VariableIdentity,
)


def redact(log: TrainingLog, script_folder: Path, salt: str, *, keeps_batches: bool) -> None:
    """Rewrite the log's files without names, lines of code, absolute paths or, by default, data."""
    log.salt = salt
    log.variables = [_anonymous(log, identity, script_folder) for identity in log.variables]
    log.events = [
        event._replace(draws={log.as_stored(line): sizes for line, sizes in event.draws.items()})
        for event in log.events
    ]
    if not keeps_batches:
        _remove_batches(log)
    log.write()


def _anonymous(log: TrainingLog, identity: VariableIdentity, folder: Path) -> VariableIdentity:
    """A name can come from an argument or from the data, and a line of code can hold a secret."""
    file = identity.file
    if file is not None:
        path = Path(file)
        file = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
    name = f"a variable of shape {tuple(identity.shape)}"
    return log.identity_as_stored(identity)._replace(name=name, file=file)


def _remove_batches(log: TrainingLog) -> None:
    for files in log.shared.values():
        for file in files:
            os.remove(log.path(file))
    log.shared = {}
    for file in list(_files_with_examples(log)):
        array = np.load(log.path(file))
        if array.size > 1:
            np.save(log.path(file), summarise(array))
            log.summarised.append(file)
    for event in log.events:
        for gradient in event.gradients:
            if gradient.values and gradient.indices:
                _sum_rows(log.path(gradient.values), log.path(gradient.indices))


def _files_with_examples(log: TrainingLog) -> Iterator[str]:
    """Yield the files that may hold a value for each example, and not only weights."""
    trained = log.trained()
    for event in log.events:
        yield from event.targets
        for gradient in event.gradients:
            if gradient.values and (gradient.variable is None or event.is_jacobian):
                yield gradient.values
        for number, file in event.values.items():
            owner = log.variables[int(number)].owner
            is_weight = owner == KERAS_LAYER or (owner == OWN_LAYER and file in log.drawn)
            # A variable that is not trained may be a data set, a replay buffer or an RNN's state.
            if int(number) not in trained and not is_weight:
                yield file


def _sum_rows(values_path: str, indices_path: str) -> None:
    """The indices of an embedding's gradient are the batch's ids, in the order of the batch."""
    values = np.load(values_path)
    rows, positions = np.unique(np.load(indices_path), return_inverse=True)
    summed = np.zeros((len(rows), *values.shape[1:]), values.dtype)
    np.add.at(summed, positions.ravel(), values)
    np.save(values_path, summed)
    np.save(indices_path, rows)
