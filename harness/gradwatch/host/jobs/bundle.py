"""`bundle`: a wheel of the parts that run beside TensorFlow, with no dependencies."""

from collections.abc import Iterator
from pathlib import Path

from wheel.wheelfile import WheelFile

from gradwatch import __version__
from gradwatch.host.project import PACKAGE, code_beside_tensorflow, shipped_project

# A local version satisfies a requirement on gradwatch, and differs from the full package's.
_VERSION = f"{__version__}+inside"
_METADATA = {
    "METADATA": (
        f"Metadata-Version: 2.1\nName: gradwatch\nVersion: {_VERSION}\n"
        "Summary: watch, check and GradientLogger, without the command line\n"
        "License: MIT\nRequires-Python: >=3.6\n"
    ),
    "WHEEL": "Wheel-Version: 1.0\nGenerator: gradwatch\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "entry_points.txt": "[pytest11]\ngradwatch_why = gradwatch.inside.pytest_why\n",
}


def write_bundle(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"gradwatch-{_VERSION}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for name, source in _contents():
            wheel.writestr(f"gradwatch/{name}", source.read_bytes())
        for name, text in _METADATA.items():
            wheel.writestr(f"{wheel.dist_info_path}/{name}", text)
    return path


def _contents() -> Iterator[tuple[str, Path]]:
    for path in code_beside_tensorflow():
        yield path.relative_to(PACKAGE).as_posix(), path
    # The advice of `watch` quotes the cases, so they are included.
    cases = shipped_project().cases
    for path in sorted(cases.glob("*/*.py")):
        yield f"shipped/cases/{path.relative_to(cases).as_posix()}", path
