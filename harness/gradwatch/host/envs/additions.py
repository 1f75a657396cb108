"""Releases that a matrix lacks, and adding one to it."""

from collections import Counter

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from gradwatch.host.envs import index
from gradwatch.host.envs.derive import entry_for, series_lock, tf_keras_for
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.locks import lock_path, pins, read_lock, resolve, write_lock
from gradwatch.host.envs.matrix import (
    Matrix,
    Pinned,
    append_entry,
    append_pair,
    complete_entry,
    load_matrix,
)
from gradwatch.host.envs.platforms import PLATFORMS, REFERENCE, Platform, listed_platform
from gradwatch.host.envs.selection import matrix_entries, plain_name, split_name
from gradwatch.host.errors import UnusableBuildError, UsageError
from gradwatch.host.packages import MODULES, by_library, library_name, library_of
from gradwatch.host.project import Project, shipped_project

Locks = dict[Platform, str]


def lacking_releases(matrix: Matrix, timeout: float = 60) -> list[Version]:
    """The last patch of each minor release that is missing after the matrix's oldest."""
    held = {entry.tensorflow.release[:2] for entry in matrix.entries}
    final = (version for version in index.tensorflow_releases(timeout) if not version.is_prerelease)
    newest = {version.release[:2]: version for version in final}
    return [version for minor, version in newest.items() if minor > min(held) and minor not in held]


def add_release(project: Project, text: str, say: Say) -> Pinned:
    """Add a release, or a pair such as `2.19+keras==3.16.0`, to the matrix and lock it."""
    project.require_own_matrix("env add")
    if keras := split_name(text).keras:
        release, *others = matrix_entries(split_name(text).releases, load_matrix(project.matrix))
        if others:
            raise UsageError(f"'{text}' names several releases. Add one pair at a time.")
        return add_pair(project, release, keras, say)
    try:
        version = Version(plain_name(text))
    except InvalidVersion:
        raise UsageError(f"'{text}' is no version. Write it like 2.15 or 2.3.4.") from None
    exists = project.matrix.exists()
    taken = load_matrix(project.matrix, may_be_empty=True).entries if exists else ()
    name = f"{version.major}.{version.minor}"
    if len(version.release) > 2 and any(entry.name == name for entry in taken):
        name = str(version)
    for entry in taken:
        if entry.name == name or (len(version.release) > 2 and entry.tensorflow == version):
            raise UsageError(f"The matrix has {entry.name} already. Run it with --tf {entry.name}.")
    entry, locks = _shipped(name, version) or _derived(name, version, say)
    # The locks are written first, since an entry without a lock would break every command.
    for platform, lock in locks.items():
        write_lock(entry, project.locks, platform, lock)
    append_entry(project.matrix, entry)
    return entry


def lacking_pairs(matrix: Matrix, timeout: float = 60) -> list[tuple[Pinned, Version]]:
    """Return the releases and versions of Keras to pair. A matrix with no pair gets none.

    The release with the most pairs gets each newer minor release of Keras. Every other release
    that has Keras 3 gets the newest Keras that its Python can run.
    """
    if not matrix.pairs:
        return []
    ((axis, _),) = Counter(pair.release for pair in matrix.pairs).most_common(1)
    published = index.published("keras", timeout).values()
    lacking = []
    for entry in matrix.entries:
        own = (each for each in (entry, *matrix.pairs) if each.release == entry.name)
        held = max((each.version_of("keras") or Version("0")).release[:2] for each in own)
        python = int(entry.python.split(".")[1])
        usable = (
            k.version for k in published if python in k.pythons and not k.version.is_prerelease
        )
        newer = [*{v.release[:2]: v for v in usable if v.release[:2] > held >= (3, 0)}.values()]
        lacking += [(entry, keras) for keras in (newer if entry.name == axis else newer[-1:])]
    return lacking


def add_pair(project: Project, release: Pinned, keras: Version, say: Say) -> Pinned:
    """Lock a release with another Keras and add the pair to the matrix, unless pip would refuse."""
    published = index.exactly(index.published("keras"), keras, "Keras")
    if release.version_of("keras") == keras:
        raise UsageError(f"{release.name} has Keras {keras} already. Run it: --tf {release.name}")
    if known := load_matrix(project.matrix).pair_of(release.name, keras):
        raise UsageError(f"The matrix has {known.name} already. Run it with --tf {known.name}.")
    if published.version.is_prerelease:
        raise UsageError(f"Keras {keras} is a prerelease. Try it with --with keras=={keras}.")
    pair = release.with_keras(published.version, max(release.date, published.uploaded))
    _lock_like(project, pair, release, say)
    append_pair(project.matrix, pair)
    return pair


def complete_release(project: Project, entry: Pinned, say: Say) -> bool:
    """Add the packages that an entry awaits, if its tf-keras has appeared, and say if it has."""
    companion = tf_keras_for(entry.tensorflow) if entry.awaits else None
    if companion is None:
        return False
    others = [text for text in entry.awaits if library_of(text) != "tf-keras"]
    date = max(entry.date, companion.uploaded)
    loose = replace(entry, date=date, packages=(companion.pin, *others, *entry.packages))
    held = read_lock(entry, project.locks, listed_platform())
    versions = by_library(pins(resolve(loose, listed_platform(), say, holding=held)))
    added = [companion.pin, *(f"{name}=={versions[name]}" for name in map(library_of, others))]
    _lock_like(project, replace(loose, packages=(*added, *entry.packages)), entry, say)
    complete_entry(project.matrix, entry.name, added, date)
    return True


def _lock_like(project: Project, entry: Pinned, like: Pinned, say: Say) -> None:
    """Lock `entry` for each platform that `like` is locked for, keeping that lock's versions."""
    platforms = (p for p in PLATFORMS.values() if lock_path(like, project.locks, p).exists())
    locks = {
        each: resolve(entry.on(each), each, say, holding=read_lock(like, project.locks, each))
        for each in platforms
    }
    for platform, lock in locks.items():
        write_lock(entry, project.locks, platform, lock)


def _shipped(name: str, version: Version) -> tuple[Pinned, Locks] | None:
    """Reuse the shipped entry, so that a team's results can be compared with the shipped ones."""
    project = shipped_project()
    entry = load_matrix(project.matrix).named(name)
    if entry is None or (len(version.release) > 2 and entry.tensorflow != version):
        return None
    platforms = filter(entry.exists_on, PLATFORMS.values())
    return entry, {each: read_lock(entry, project.locks, each) for each in platforms}


def _derived(name: str, version: Version, say: Say) -> tuple[Pinned, Locks]:
    releases = index.tensorflow_releases()
    if len(version.release) < 3:
        series = [v for v in releases if v.release[:2] == version.release and not v.is_prerelease]
        version = max(series, default=version)
    neighbour = load_matrix(shipped_project().matrix).nearest(version)
    entry = entry_for(name, index.exactly(releases, version, "TensorFlow"), neighbour)
    lock = resolve(entry, listed_platform(), say, holding=series_lock(version))
    under_test = [f"{n}=={v}" for n, v in pins(lock).items() if library_name(n) in MODULES]
    others = [package for package in entry.packages if library_of(package) not in MODULES]
    entry = replace(entry, packages=(*under_test, *others))
    entry = replace(entry, oldest_keras=oldest_keras(entry, say))
    if listed_platform() != REFERENCE:
        entry = entry.with_build_for(REFERENCE)
    locks = {}
    for platform in filter(entry.exists_on, PLATFORMS.values()):
        try:
            locks[platform] = resolve(entry.on(platform), platform, say, holding=lock)
        except UnusableBuildError as error:
            if platform == listed_platform():
                raise
            say(f"no lock for {platform.label}: {error}")
    return entry, locks


def oldest_keras(entry: Pinned, say: Say) -> str | None:
    """Return the oldest Keras 3 that the entry's TensorFlow accepts, if it uses Keras 3."""
    if (entry.version_of("keras") or Version("0")).major < 3:
        return None
    tensorflow = [text for text in entry.packages if library_of(text) == "tensorflow"]
    bare = replace(entry, packages=(*tensorflow, "keras>=3"))
    return pins(resolve(bare, listed_platform(), say, lowest=True))["keras"]
