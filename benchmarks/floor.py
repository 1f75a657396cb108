"""The floor of the speed benchmark: variants one after another in one process, unisolated."""

import json
import os
import tempfile

from gradwatch.probe import setup, variant


def main() -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in requests:
        request = json.loads(line)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            variant.import_libraries(request)
            setup.seed_generators()
            outcome = variant.measure(request).get("outcome")
        print(outcome, file=replies, flush=True)
    os._exit(0)
