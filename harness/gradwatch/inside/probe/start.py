"""The probe's entry point: `python start.py MODULE [ARGUMENT...]` calls that module's `main`.

It loads the gradwatch package by location. The folder around the package is the host's
site-packages, and must stay off `sys.path`.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

_PROBE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_PROBE))


class _ReadOnlyLoader(importlib.machinery.SourceFileLoader):
    """A loader that writes no bytecode into the installed package."""

    def set_data(self, *arguments: Any, **options: Any) -> None:
        pass


def load_package() -> None:
    sys.path[:] = [
        entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(_PROBE)
    ]
    for folder, subfolders, _ in os.walk(_PACKAGE):
        subfolders[:] = set(subfolders) - {"host", "shipped", "__pycache__"}
        finder = importlib.machinery.FileFinder(folder, (_ReadOnlyLoader, [".py"]))
        sys.path_importer_cache[folder] = finder
    path = os.path.join(_PACKAGE, "__init__.py")
    loader = _ReadOnlyLoader("gradwatch", path)
    spec = importlib.util.spec_from_file_location("gradwatch", path, loader=loader)
    assert spec is not None
    sys.modules["gradwatch"] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules["gradwatch"])


if __name__ == "__main__":
    load_package()
    if os.environ.get("GRADWATCH_OVERLAY"):
        import site

        sys.path.insert(0, os.environ["GRADWATCH_OVERLAY"])
        site.addsitedir(os.environ["GRADWATCH_OVERLAY"])
    importlib.import_module(sys.argv[1]).main(*sys.argv[2:])
