"""Run one variant of a case, in the process that was made for it, and judge what it returns."""

import importlib.machinery
import linecache
import os
import sys
import types
from collections.abc import Mapping
from typing import Any, Dict, Union

from gradwatch.inside.intercept import setup
from gradwatch.inside.intercept.tensors import read_tensor
from gradwatch.inside.probe.child import Outbox
from gradwatch.shared.numeric import members
from gradwatch.shared.numeric.outcomes import worst
from gradwatch.shared.protocol.messages import Fault, Observation, RunVariant
from gradwatch.shared.protocol.stable_text import describe_exception

Entries = Dict[str, members.Tree]


class _HelperLoader(importlib.machinery.SourceFileLoader):
    """Always compiles the source. Bytecode is dated in whole seconds, and can miss a quick edit."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def run(task: RunVariant, outbox: Outbox) -> None:
    setup.seed_generators()
    outbox.publish(measure(task))


def measure(task: RunVariant) -> Union[Observation, Fault]:
    try:
        case = _load_module("gradwatch_case", task.source, task.path)
        returned = _as_entries(getattr(case, task.variant)())
    except SystemExit as error:
        return Observation("crash", detail=f"called exit({error.code!r})")
    except BaseException as error:
        raised = describe_exception(error)
        if "No space left" in raised.message or "Disk quota exceeded" in raised.message:
            return Fault("the disk is full")
        return Observation("raises", error=raised)
    truth = f"expected_{task.variant}" if hasattr(case, f"expected_{task.variant}") else "expected"
    try:
        expected: Any = getattr(case, truth, dict)()
        if expected is None:
            return Fault(f"the case's {truth}() returns nothing. Add the forgotten `return`")
        expected = _as_entries(expected)
    except Exception as error:
        return Fault(f"the case's {truth}() raised {error!r}. Mend that function")
    return _observe(returned, expected, task)


def _as_entries(returned: Any) -> Entries:
    named = returned if isinstance(returned, Mapping) else {"gradient": returned}
    entries: Entries = members.gather(named, read_tensor)
    return entries


def _observe(returned: Entries, expected: Entries, task: RunVariant) -> Observation:
    entries, values = {}, {}
    for name in sorted({*returned, *expected}):
        value, truth = returned.get(name, members.Absent("missing")), expected.get(name)
        entries[name] = members.judge(value, truth, task.rtol, task.atol)
        if entries[name] not in ("ok", "unmet") and members.show(value) is not None:
            values[name] = {"observed": members.show(value), "expected": members.show(truth)}
    return Observation(worst(entries.values()), entries, values)


def _load_module(name: str, source: str, path: str) -> types.ModuleType:
    """Run the text that the host read, which AutoGraph then finds in the line cache."""
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    # The folder goes last, so that a file in it cannot hide a library of the same name.
    folder = os.path.dirname(path)
    sys.path.append(folder)
    sys.path_importer_cache[folder] = importlib.machinery.FileFinder(
        folder, (_HelperLoader, [".py"])
    )
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
