"""One name for each library, whichever of its distributions is installed."""

import difflib
import re
from collections.abc import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

_TENSORFLOW = re.compile(
    r"(tensorflow|tf-nightly)(-(cpu|gpu|tpu|macos|intel|aarch64|rocm|cpu-aws|aws|directml))?"
    r"|intel-tensorflow(-avx512)?|nvidia-tensorflow"
)
_LIBRARY_OF = {
    "keras-nightly": "keras",
    "tf-keras-nightly": "tf-keras",
    "tfp-nightly": "tensorflow-probability",
    "tb-nightly": "tensorboard",
}
# The libraries under test, in the order in which they are imported.
MODULES = {
    "tensorflow": "tensorflow",
    "keras": "keras",
    "tf-keras": "tf_keras",
    "tensorflow-probability": "tensorflow_probability",
}
KERAS_NIGHTLY = "keras-nightly"
LABELS = {"tensorflow": "TensorFlow", "keras": "Keras", "tensorflow-probability": "TFP"}


def library_name(distribution: str) -> str:
    name = canonicalize_name(distribution)
    return "tensorflow" if _TENSORFLOW.fullmatch(name) else _LIBRARY_OF.get(name, name)


def library_of(requirement: str) -> str:
    return library_name(Requirement(requirement).name)


def misspelt_library(name: str) -> str | None:
    """Return the library that `name` may misspell. A longer name, such as keras-cv, is no typo."""
    known = [*MODULES, "numpy", "tensorboard"]
    for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
        if abs(len(name) - len(meant)) < 2 and name not in (*known, "tensorboardx"):
            return meant
    return None


def by_library(distributions: Mapping[str, str]) -> dict[str, str]:
    return dict(sorted((library_name(name), version) for name, version in distributions.items()))


def are_met(requirements: Iterable[str], packages: Mapping[str, str], python: str) -> bool:
    return all(_is_met(Requirement(text), packages, python) for text in requirements)


def _is_met(requirement: Requirement, packages: Mapping[str, str], python: str) -> bool:
    markers = {"python_full_version": python, "python_version": ".".join(python.split(".")[:2])}
    if requirement.marker and not requirement.marker.evaluate(markers):
        return True
    name = library_name(requirement.name)
    installed = python if name == "python" else packages.get(name)
    if installed is None:
        return False
    try:
        version = Version(installed)
    except InvalidVersion:
        return not requirement.specifier
    # A nightly of 2.22 has the API of 2.22, though PEP 440 sorts it earlier.
    names_prerelease = requirement.specifier.prereleases
    return requirement.specifier.contains(
        version if names_prerelease else version.base_version, prereleases=True
    )
