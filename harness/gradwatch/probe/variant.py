"""Run one variant of a case, in the process that was made for it."""

import errno
import functools
import importlib
import linecache
import sys
import types
from typing import Any, Callable, Dict

from gradwatch.probe import observe, setup
from gradwatch.probe.messages import describe_exception

Json = Dict[str, Any]
_enable_eager_execution_once = functools.lru_cache()(setup.enable_eager_execution)


def run(request: Json, report: Callable[[Json], None]) -> None:
    import_libraries(request)
    setup.seed_generators()
    report(measure(request))


def import_libraries(request: Json) -> None:
    # First, because an import can touch the default graph, and then it is too late.
    if request["eager"]:
        _enable_eager_execution_once()
    for name in request["modules"]:
        importlib.import_module(name)


def measure(request: Json) -> Json:
    variant = request["variant"]
    try:
        case = load_module("gradwatch_case", request["source"], request["path"])
        returned = getattr(case, variant)()
    except SystemExit as error:
        return {"outcome": "crash", "detail": f"called exit({error.code!r})"}
    except BaseException as error:
        raised = describe_exception(error)
        if getattr(error, "errno", None) == errno.ENOSPC or "No space left" in raised["message"]:
            return {"fault": "the disk is full"}
        return {"outcome": "raises", "error": raised}
    truth = "expected_" + variant if hasattr(case, "expected_" + variant) else "expected"
    try:
        expected = observe.as_entries(getattr(case, truth, dict)())
    except Exception as error:
        return {"fault": f"the case's {truth}() raised {error!r}. Mend that function"}
    return observe.observe(observe.as_entries(returned), expected, request["rtol"], request["atol"])


def load_module(name: str, source: str, path: str) -> types.ModuleType:
    """Run the very text that the host read; AutoGraph finds it through the line cache."""
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
