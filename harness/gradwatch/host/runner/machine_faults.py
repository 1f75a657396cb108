"""Tell a failure of the machine or the set-up from one of TensorFlow's."""

import re

from gradwatch.host.catalog.case import Case
from gradwatch.host.results.records import VariantResult
from gradwatch.shared.protocol.messages import Reply

_OUT_OF_MEMORY = re.compile(
    r"MemoryError|OOM when allocating|bad_alloc|Cannot allocate memory|[Oo]ut of memory"
    r"|failed to map segment|can't start new thread|pthread_create\(\) failed"
)
_OUT_OF_FILES = re.compile(r"Too many open files|File too large|Input/output error")
# A missing submodule of TensorFlow or Keras is a fact about that release, and is not matched.
_MISSING_LIBRARY = re.compile(r"No module named '(?!(tensorflow\w*|keras|tf_keras)\.)([\w.]+)")
_SENT_FROM_OUTSIDE = re.compile(r"killed by SIG(KILL|TERM|INT|HUP|XFSZ|XCPU|BUS)")


def machine_fault(text: str) -> str | None:
    """Return the machine's fault that an error, or the end of a process's output, shows, if any."""
    if _OUT_OF_MEMORY.search(text):
        return "the machine ran out of memory. Free some, or use fewer jobs with -j"
    if _OUT_OF_FILES.search(text) or "cannot open shared object" in text:
        return f"the machine failed: {text[:200]}"
    if killed := _SENT_FROM_OUTSIDE.match(text):
        return f"it was {killed[0]}, as when memory runs out. Free some, or use fewer jobs with -j"
    return None


def unclaimed_fault(case: Case, result: VariantResult, reply: Reply) -> str | None:
    """Return the machine's fault, unless the case lists that very failure among its symptoms."""
    kind, message = (result.error.type, result.error.message) if result.error else ("", "")
    listed = (*case.symptoms, *case.accepts, *case.blocked)
    if any(symptom.matches(result.outcome, kind, message) for symptom in listed):
        return None
    if missing := _MISSING_LIBRARY.match(message):
        return (
            f"{case.id} imports {missing[2]}, which is not installed there. "
            "Add it with --with, or list it under the case's `dependencies`"
        )
    if result.outcome == "crash":
        return machine_fault(f"{reply.ended} {reply.output[-600:]}")
    return machine_fault(f"{kind}: {message}")
