"""Environments outside the matrix, worked out from the index and the nearest matrix entry."""

import datetime
from collections.abc import Callable, Sequence

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gradwatch.host.envs import index
from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.home import Say, cache_folder
from gradwatch.host.envs.index import Release
from gradwatch.host.envs.locks import pins, read_lock, resolve
from gradwatch.host.envs.matrix import Matrix, Pinned, load_matrix
from gradwatch.host.envs.platforms import this_platform
from gradwatch.host.errors import UnusableBuildError, UsageError
from gradwatch.host.files import digest, write_atomically
from gradwatch.host.packages import KERAS_NIGHTLY, library_name, library_of
from gradwatch.host.project import shipped_project

# Keras and TFP usually publish the releases that go with a TensorFlow within this time.
_SETTLING_TIME = datetime.timedelta(days=30)


def outside_matrix(choice: Version | str, matrix: Matrix, say: Say) -> Locked:
    """Return the environment for an exact version or, if `choice` is text, the newest nightly."""
    platform = this_platform()
    if isinstance(choice, Version):
        version, name = choice, str(choice)
    else:
        if not index.nightlies():
            raise UsageError(f"The index has no tf-nightly for {platform.label}. Check your index.")
        version, name = max(index.nightlies()), "nightly"
    neighbour, known = matrix.nearest(version), series_lock(version)

    def derive() -> Locked:
        releases = index.nightlies() if version.is_devrelease else index.tensorflow_releases()
        entry = entry_for(name, index.exactly(releases, version, "TensorFlow"), neighbour)
        return Locked(entry, resolve(entry, platform, say, holding=known), platform.name)

    return _remembered(derive, name, str(version), repr(neighbour), known, platform.name)


def series_lock(version: Version) -> str:
    """Return the shipped lock of this minor release, whose versions are known to import.

    Resolving as of a late patch's own date can pick dependencies that break TFP.
    """
    shipped = shipped_project()
    entry = load_matrix(shipped.matrix).named(f"{version.major}.{version.minor}")
    return read_lock(entry, shipped.locks) if entry and not version.is_devrelease else ""


def entry_for(name: str, release: Release, neighbour: Pinned) -> Pinned:
    """Return an entry for a release, with the packages that its neighbour in the matrix has."""
    is_nightly = release.version.is_devrelease
    same_series = not is_nightly and neighbour.tensorflow.release[:2] == release.version.release[:2]
    date = release.uploaded + (datetime.timedelta(days=1) if is_nightly else _SETTLING_TIME)
    packages, awaits = [release.pin], list[str]()
    for requirement in map(Requirement, (*neighbour.packages, *neighbour.awaits)):
        library = library_name(requirement.name)
        # From 2.5 on, TensorFlow chooses its own Keras.
        if library == "tensorflow" or (library == "keras" and release.version.release >= (2, 5)):
            continue
        version = neighbour.version_of(library) if same_series else None
        companion = index.published(requirement.name).get(version) if version else None
        if library == "tf-keras" and not is_nightly:
            companion = companion or tf_keras_for(release.version)
        if companion is not None:
            packages.append(companion.pin)
            date = max(date, companion.uploaded)
        elif library == "tf-keras" and is_nightly:
            packages.append("tf-keras-nightly")
        elif library == "tf-keras":
            awaits.append("tf-keras")
        else:
            packages.append(requirement.name)
    if awaits:
        # TFP cannot be imported without tf-keras.
        awaits += [text for text in packages if library_of(text) == "tensorflow-probability"]
    return Pinned(
        name=name,
        python=_python_for(release, neighbour),
        date=min(date, datetime.date.today()),
        packages=tuple(text for text in packages if text not in awaits),
        awaits=tuple(awaits),
    )


def tf_keras_for(tensorflow: Version) -> Release | None:
    """Return the newest tf-keras of the same minor release. pip refuses any other."""
    releases = index.published("tf-keras").values()
    same = [each for each in releases if each.version.release[:2] == tensorflow.release[:2]]
    final = [each for each in same if not each.version.is_prerelease]
    return next(reversed(same if tensorflow.is_prerelease else final), None)


def with_keras_nightly(base: Locked, say: Say) -> Locked:
    """Return `base` with the newest nightly of Keras, under a name that every nightly shares."""
    nightlies = index.published(KERAS_NIGHTLY)
    if not nightlies:
        raise UsageError(f"The index has no {KERAS_NIGHTLY}. Check your index.")
    moved = overridden(base, [nightlies[max(nightlies)].pin], say)
    entry = msgspec.structs.replace(moved.entry, name=f"{base.entry.name}+{KERAS_NIGHTLY}")
    return Locked(entry, moved.lock, moved.platform)


def overridden(base: Locked, requirements: Sequence[str], say: Say) -> Locked:
    """`base` with these packages moved or added, and all others held where they can be."""
    parsed = [_parse(text) for text in requirements]

    def derive() -> Locked:
        releases = [_best_release(requirement, base.entry) for requirement in parsed]
        moved = {library_name(release.distribution) for release in releases}
        kept = [text for text in base.entry.packages if library_of(text) not in moved]
        forced = [release.pin for release in releases]
        entry = Pinned(
            name="+".join([base.entry.name, *forced]),
            python=base.entry.python,
            date=max(base.entry.date, *(release.uploaded for release in releases)),
            packages=(*kept, *forced),
        )
        # The other distributions of a moved library would overwrite its files.
        rivals = {n for n in pins(base.lock) if library_name(n) in moved}
        rivals -= {canonicalize_name(release.distribution) for release in releases}
        forced += [f"{name}; sys_platform == 'never'" for name in sorted(rivals)]
        if "tensorflow" in moved:
            forced += kept
        lock = resolve(entry, this_platform(), say, forced=forced, holding=base.lock)
        return Locked(entry, lock, base.platform)

    is_exact = all([pin.operator for pin in r.specifier] == ["=="] for r in parsed)
    today = "" if is_exact else str(datetime.date.today())
    return _remembered(derive, base.name, base.fingerprint, today, *map(str, parsed))


def releases_of(name: str) -> dict[Version, Release]:
    is_tensorflow = canonicalize_name(name) == "tensorflow"
    return index.tensorflow_releases() if is_tensorflow else index.published(name)


def _parse(text: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise UsageError(f"'{text}' is no requirement. Write it like keras==2.2.5.") from None
    if requirement.url or requirement.extras:
        raise UsageError(f"'{text}' has a URL or extras. Name each package: keras==2.2.5.")
    return requirement


def _best_release(requirement: Requirement, base: Pinned) -> Release:
    releases = releases_of(requirement.name)
    matching = [releases[version] for version in requirement.specifier.filter(releases)]
    if not matching:
        bound = next((pin.version.removesuffix(".*") for pin in requirement.specifier), "0")
        raise UsageError(
            f"No installable release matches {requirement}. "
            f"{index.nearest(releases, Version(bound))}"
        )
    usable = [release for release in matching if _minor(base.python) in release.pythons]
    if not usable:
        raise UnusableBuildError(
            f"{requirement} has no build for Python {base.python}, which {base.name} uses. "
            "Choose another version or another --tf."
        )
    of_its_time = [release for release in usable if release.uploaded <= base.date]
    return (of_its_time or usable)[-1]


def _python_for(release: Release, neighbour: Pinned) -> str:
    preferred = _minor(neighbour.python)
    minor = min(release.pythons, key=lambda minor: abs(minor - preferred))
    return neighbour.python if minor == preferred else f"3.{minor}"


def _minor(python: str) -> int:
    return int(python.split(".")[1])


def _remembered(derive: Callable[[], Locked], *key: str) -> Locked:
    """Cache a derived lock, so that the same request gives the same lock and needs no network."""
    path = cache_folder("locks") / f"{digest(*key)}.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=Locked)
    except (OSError, msgspec.DecodeError):
        environment = derive()
        if not environment.entry.awaits:
            write_atomically(path, msgspec.json.encode(environment))
        return environment
