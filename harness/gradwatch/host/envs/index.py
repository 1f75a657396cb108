"""What the package index has published, for this platform."""

import bisect
import datetime
import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

import pypi_simple
import requests
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from requests.adapters import HTTPAdapter, Retry

from gradwatch.host.envs.index_config import (
    PackageIndex,
    configured_indexes,
    retries,
    without_credentials,
)
from gradwatch.host.envs.platforms import listed_platform
from gradwatch.host.errors import HarnessError, UsageError

# The probe runs on Python 3.6 and newer.
_PYTHON_MINORS = range(6, 30)


@dataclass(frozen=True)
class Release:
    distribution: str
    version: Version
    uploaded: datetime.date
    # The x of each Python 3.x that it has a wheel for, or, for pure Python, admits.
    pythons: frozenset[int]

    @property
    def pin(self) -> str:
        return f"{self.distribution}=={self.version}"


@functools.cache
def published(distribution: str, timeout: float = 60) -> dict[Version, Release]:
    """Return the releases that can be installed here and are not yanked, the oldest first."""
    found: dict[Version, Release] = {}
    for file in _files(distribution, timeout):
        try:
            version, pythons = Version(file.version or ""), _pythons(file)
        except (InvalidVersion, InvalidWheelFilename, InvalidSpecifier):
            continue
        if file.is_yanked or not pythons:
            continue
        days = [file.upload_time.date()] if file.upload_time else []
        if other := found.get(version):
            days, pythons = [*days, other.uploaded], pythons | other.pythons
        # If the index gives no upload times, resolving as of a date fails later with uv's message.
        uploaded = max(days, default=datetime.date.today())
        found[version] = Release(distribution, version, uploaded, pythons)
    return dict(sorted(found.items()))


def tensorflow_releases(timeout: float = 60) -> dict[Version, Release]:
    """Return each release as this platform's CPU build, or else as the full package."""
    platform = listed_platform()
    releases = published("tensorflow", timeout) | {
        version: release
        for _, name in platform.builds
        for version, release in published(name, timeout).items()
        if platform.distribution_of(version) == name
    }
    return dict(sorted(releases.items()))


def nightlies() -> dict[Version, Release]:
    return published("tf-nightly")


def exactly(releases: dict[Version, Release], version: Version, name: str) -> Release:
    if version not in releases:
        raise UsageError(
            f"{name} {version} does not exist, is yanked, or has no wheel for "
            f"{listed_platform().label} and Python 3.6 or newer. {nearest(releases, version)}"
        )
    return releases[version]


def nearest(versions: Iterable[Version], wanted: Version) -> str:
    ordered = sorted(v for v in versions if wanted.is_prerelease or not v.is_prerelease)
    at = bisect.bisect(ordered, wanted)
    around = ", ".join(map(str, ordered[max(at - 2, 0) : at + 2]))
    return f"The nearest are {around}." if around else "Check the name and your index."


def _files(distribution: str, timeout: float) -> list[pypi_simple.DistributionPackage]:
    indexes = configured_indexes()
    is_merged = "unsafe" in (os.environ | indexes.uv_variables).get("UV_INDEX_STRATEGY", "")
    files: list[pypi_simple.DistributionPackage] = []
    for index in indexes.in_order:
        is_listable = index.url.startswith("http") or index == indexes.default
        if is_listable and (is_merged or not files):
            files += _listed(index, distribution, indexes.certificate, timeout)
    return files


def _listed(
    index: PackageIndex, distribution: str, certificate: str | None, timeout: float
) -> list[pypi_simple.DistributionPackage]:
    try:
        with web_session(certificate) as session:
            client = pypi_simple.PyPISimple(index.url, index.credentials, session)
            return client.get_project_page(distribution, timeout=timeout).packages
    except pypi_simple.NoSuchProjectError:
        return []
    except (OSError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = "your credentials" if status in (401, 403) else "the network"
        raise HarnessError(
            f"The package index at {without_credentials(index.url)} did not list {distribution} "
            f"({status or type(error).__name__}). Check {advice} and your index settings."
        ) from None


def web_session(certificate: str | None = None) -> requests.Session:
    """Return a session that retries after rate limits and temporary server errors."""
    session = requests.Session()
    passing = (429, 500, 502, 503, 504)
    retry = Retry(retries(), backoff_factor=0.3, status_forcelist=passing, raise_on_status=False)
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    session.verify = certificate or True
    return session


def _pythons(file: pypi_simple.DistributionPackage) -> frozenset[int]:
    admitted = _admitted(file.requires_python or "")
    if file.package_type != "wheel":
        is_tensorflow = re.fullmatch(
            r"tensorflow(.cpu|.macos|.aarch64)?|tf.nightly", file.project or ""
        )
        return frozenset() if is_tensorflow else admitted
    pythons: set[int] = set()
    for tag in parse_wheel_filename(file.filename)[3]:
        built_for = re.fullmatch(r"cp3(\d+)", tag.interpreter)
        if not re.fullmatch(f"any|{listed_platform().wheel_tags}", tag.platform):
            continue
        if built_for:
            minor = int(built_for[1])
            pythons.update(range(minor, _PYTHON_MINORS.stop) if tag.abi == "abi3" else [minor])
        elif tag.interpreter.startswith("py3"):
            pythons.update(_PYTHON_MINORS)
    return admitted & pythons


@functools.cache
def _admitted(requires_python: str) -> frozenset[int]:
    specifier = SpecifierSet(requires_python)
    return frozenset(minor for minor in _PYTHON_MINORS if f"3.{minor}.99" in specifier)
