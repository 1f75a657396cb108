"""Releases that a matrix lacks, and adding one to it."""

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from gradwatch.host.envs import index
from gradwatch.host.envs.derive import entry_for, series_lock
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.locks import lock_path, pins, read_lock, resolve
from gradwatch.host.envs.matrix import Matrix, Pinned, append_entry, load_matrix
from gradwatch.host.envs.platforms import PLATFORMS, REFERENCE, Platform, listed_platform
from gradwatch.host.envs.selection import plain_name
from gradwatch.host.errors import UnusableBuildError, UsageError
from gradwatch.host.files import write_atomically
from gradwatch.host.packages import MODULES, library_name, library_of
from gradwatch.host.project import Project, shipped_project

Locks = dict[Platform, str]


def lacking_releases(matrix: Matrix, timeout: float = 60) -> list[Version]:
    """The last patch of each minor release that is missing after the matrix's oldest."""
    held = {entry.tensorflow.release[:2] for entry in matrix.entries}
    final = (version for version in index.tensorflow_releases(timeout) if not version.is_prerelease)
    newest = {version.release[:2]: version for version in final}
    return [version for minor, version in newest.items() if minor > min(held) and minor not in held]


def add_release(project: Project, text: str, say: Say) -> Pinned:
    project.require_own_matrix("env add")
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
        write_atomically(lock_path(entry, project.locks, platform), lock)
    append_entry(project.matrix, entry)
    return entry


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
