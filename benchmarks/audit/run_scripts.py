"""Beside TensorFlow: for each finding's script on standard input, its value and its derivative."""

import json
import sys

import numpy as np

for source, wide in json.load(sys.stdin):
    script = {}
    exec(source, script)
    try:
        claim = script["repro"]()
        claim = None if claim is None else np.ravel(claim).astype(complex).view(float).tolist()
    except Exception:
        claim = None
    print(json.dumps([float(script["build"](wide)[1]()), claim]))
