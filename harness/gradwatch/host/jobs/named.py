"""The environments that --tf names, for the commands that answer from records."""

from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from gradwatch.host.envs.matrix import Matrix
from gradwatch.host.envs.profiles import DEFAULT
from gradwatch.host.envs.selection import choice_names, exact_keras, split_name
from gradwatch.host.errors import UsageError
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.records import EnvironmentInfo


class NamedEnvironment(NamedTuple):
    """`info` is what it would have installed, or None if no record is near enough to say."""

    name: str
    info: EnvironmentInfo | None
    is_recorded: bool
    moves_keras: bool


def named_environments(
    archive: Archive, matrix: Matrix, tf: str, profile: str | None = None
) -> list[NamedEnvironment]:
    found = []
    for part in filter(str.strip, tf.split(",")):
        releases, overrides, own = split_name(part)
        keras = exact_keras(overrides)
        if keras:
            overrides = (f"keras=={keras.major}.{keras.minor}.{keras.micro}",)
        under = None if own == DEFAULT.name else own or profile
        is_recorded = archive.environment_named(releases) or archive.environment_named(part.strip())
        for release in [releases] if is_recorded else choice_names(releases, matrix):
            found.append(_named(archive, release, overrides, under))
    if not found:
        raise UsageError("--tf names no release. Try --tf latest.")
    return found


def _named(
    archive: Archive, release: str, overrides: tuple[str, ...], profile: str | None
) -> NamedEnvironment:
    name, keras = "+".join(filter(None, [release, *overrides, profile])), exact_keras(overrides)
    if recorded := archive.environment_named(name):
        return NamedEnvironment(name, recorded, True, keras is not None)
    base = archive.environment_named(release) or _as_patch(archive, release)
    if base and keras and keras == base.version("keras"):
        return _named(archive, release, (), profile)
    if base is None or (overrides and not keras):
        return NamedEnvironment(name, None, False, keras is not None)
    if profile and not archive.environment_named(f"{base.name.partition('+')[0]}+{profile}"):
        return NamedEnvironment(name, None, False, keras is not None)
    packages = base.packages | ({"keras": overrides[0].partition("==")[2]} if keras else {})
    info = EnvironmentInfo(name, base.python, packages, profile)
    return NamedEnvironment(name, info, False, keras is not None)


def _as_patch(archive: Archive, release: str) -> EnvironmentInfo | None:
    """Return the record of a patch release's minor release, with that patch's version."""
    try:
        version = Version(release)
    except InvalidVersion:
        return None
    minor = archive.environment_named(f"{version.major}.{version.minor}")
    return minor and replace(minor, packages=minor.packages | {"tensorflow": release})
