"""The floor of the speed benchmark: variants one after another in one process, unisolated."""

import os
import tempfile

from gradwatch.inside.intercept import setup
from gradwatch.inside.probe import child, variant
from gradwatch.shared.protocol import wire


def main() -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in requests:
        batch = wire.decode(line)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            child.import_libraries(batch)
            setup.seed_generators()
            outcome = getattr(variant.measure(batch.tasks[0]), "outcome", "fault")
        print(outcome, file=replies, flush=True)
    os._exit(0)
