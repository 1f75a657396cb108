"""The environment variables that a probe starts with."""

import os
import re
from pathlib import Path

from gradwatch.host.envs.environment import Environment, Local
from gradwatch.host.envs.profiles import DEFAULT
from gradwatch.host.envs.tools import clean_variables

# These are read by the libraries under test, or by the kernels, compilers and loaders under them.
_CHANGING_RESULTS = re.compile(
    r"(TF|TFP|TENSORFLOW|XLA|KERAS|AUTOGRAPH|ONEDNN|DNNL|MKL|MKLDNN|ZENDNN|KMP|OMP|GOMP|OPENBLAS"
    r"|VECLIB|EIGEN|NPY|NUMPY|CUDA|NVIDIA|JAX|PROTOCOL_BUFFERS|WRAPT)_\w+"
    r"|ENABLE_(CONTROL_FLOW|WHILE|COND|TENSOR_ARRAY)_V2|TF2_BEHAVIOR|LD_PRELOAD|DYLD_INSERT_LIBRARIES"
)
_FOR_MEASURING = {
    "KERAS_BACKEND": "tensorflow",
    # By default TensorFlow maps nearly all of a GPU's memory, and leaves none for the next worker.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    # The parallelism is across cases. A Python op that calls a function needs a second thread.
    "TF_NUM_INTEROP_THREADS": "2",
    "TF_NUM_INTRAOP_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Without this, a forked child's malloc tidies its free lists, which copies much of the heap.
    "GLIBC_TUNABLES": "glibc.malloc.mxfast=0:glibc.malloc.hugetlb=1",
}
# Each thread's cache of small blocks bypasses the pattern that `fresh_memory` has malloc write.
FOR_MARKING_MEMORY = {
    "GLIBC_TUNABLES": f"{_FOR_MEASURING['GLIBC_TUNABLES']}:glibc.malloc.tcache_count=0"
}
_FOR_MEASURING_PINNED = {"CUDA_VISIBLE_DEVICES": "-1", **dict(DEFAULT.variables)}


def shell_settings() -> dict[str, str]:
    """What the user's shell sets that can change a result."""
    return {key: value for key, value in os.environ.items() if _CHANGING_RESULTS.fullmatch(key)}


def probe_variables(
    environment: Environment, overlay: Path | None, scratch: Path, *, measuring: bool
) -> dict[str, str]:
    variables = clean_variables()
    if isinstance(environment, Local):
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
    else:
        variables |= {"PYTHONNOUSERSITE": "1", "LC_ALL": "C.UTF-8", "MPLBACKEND": "Agg"}
    # A pinned measurement must not depend on the shell that it is started from.
    if measuring and not isinstance(environment, Local):
        variables = {k: v for k, v in variables.items() if not _CHANGING_RESULTS.fullmatch(k)}
        variables |= _FOR_MEASURING_PINNED
    elif os.environ.get("PYTHONPATH"):
        entries = os.environ["PYTHONPATH"].split(os.pathsep)
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, entries))
    if measuring:
        variables |= {**_FOR_MEASURING, "KERAS_HOME": str(scratch / "keras")}
    if not isinstance(environment, Local):
        # A pinned build has no other back end to import.
        variables["KERAS_BACKEND"] = "tensorflow"
    if environment.profile:
        variables |= dict(DEFAULT.variables + environment.profile.variables)
    return variables | {
        "GRADWATCH_OVERLAY": str(overlay or ""),
        "PYTHONHASHSEED": "0",
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUNBUFFERED": "1",
        "TF_CPP_MIN_LOG_LEVEL": "2",
    }
