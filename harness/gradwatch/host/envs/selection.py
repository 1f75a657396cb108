"""The meaning of --tf, --with, --python and --profile, which is the same for every command."""

import dataclasses
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from gradwatch.host.envs.environment import Environment, Local, Locked
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.locks import as_locked, pins
from gradwatch.host.envs.matrix import Matrix, Pinned, load_matrix
from gradwatch.host.envs.platforms import this_platform
from gradwatch.host.envs.profiles import DEFAULT, Profile, profile_named, split_names
from gradwatch.host.errors import UsageError, did_you_mean
from gradwatch.host.packages import KERAS_NIGHTLY, are_met, by_library
from gradwatch.host.project import SHIPPED_MATRIX, Project

NIGHTLY = "nightly"
# An entry of the matrix, a published version outside it, or NIGHTLY.
Choice = Pinned | Version | str


class Where(NamedTuple):
    """--tf, --with, --python and --profile, as they were given."""

    tf: str | None = None
    overrides: Sequence[str] = ()
    python: str | None = None
    profiles: Sequence[str] = ()


class NameParts(NamedTuple):
    """The parts of a name such as `2.19+keras==3.16.0+onednn`."""

    releases: str
    overrides: tuple[str, ...]
    profile: str

    @property
    def keras(self) -> Version | None:
        return exact_keras(self.overrides)


def split_name(text: str) -> NameParts:
    releases, *parts = (part.strip() for part in text.split("+"))
    overrides = [part for part in parts if part == KERAS_NIGHTLY or re.search(r"[=<>]", part)]
    return NameParts(releases, tuple(overrides), "+".join(p for p in parts if p not in overrides))


def exact_keras(overrides: Sequence[str]) -> Version | None:
    """Return the version if the only override is an exact Keras, as in a pair's name."""
    pin = re.fullmatch(r"(?i)\s*keras\s*==\s*(\d{1,4}(\.\d{1,4}){0,2})\s*", ",".join(overrides))
    return Version(pin[1]) if pin else None


def select_environments(
    project: Project, where: Where, say: Say, default: str = "quick"
) -> list[Environment]:
    profiles = chosen_profiles(project, where.profiles)
    if where.python is None:
        return [*locked_environments(project, where.tf or default, where.overrides, say, profiles)]
    if where.tf is not None or where.overrides:
        raise UsageError("--python uses an environment as it is. Leave out --tf and --with.")
    local = local_environment(where.python)
    return [dataclasses.replace(local, profile=profile) for profile in profiles] or [local]


def known_profiles(project: Project) -> dict[str, Profile]:
    """Return the project's own profiles and the shipped ones, by name."""
    paths = filter(Path.exists, [SHIPPED_MATRIX, project.matrix])
    profiles = [DEFAULT, *(profile for path in paths for profile in load_matrix(path).profiles)]
    return {profile.name: profile for profile in profiles}


def chosen_profiles(project: Project, given: Sequence[str]) -> list[Profile]:
    names = dict.fromkeys(split_names(given))
    return [profile_named(name, known_profiles(project)) for name in names]


def recorded_profile(project: Project, given: Sequence[str], tf: str | None = None) -> str | None:
    """Return the one profile that a command which reads results was given. The default is None."""
    named = [split_name(part).profile for part in (tf or "").split(",")]
    profiles = chosen_profiles(project, [*given, *named])
    if profiles[1:]:
        raise UsageError("Results are shown under one profile at a time. Name one.")
    return profiles[0].name if profiles and profiles[0] != DEFAULT else None


def locked_environments(
    project: Project,
    tf: str,
    overrides: Sequence[str],
    say: Say,
    profiles: Sequence[Profile] = (),
) -> list[Locked]:
    """Return the environments. Say why one is skipped, if the platform or profile excludes it."""
    matrix, platform = load_matrix(project.matrix), this_platform()
    environments: list[Locked] = []
    skipped: dict[str, list[str]] = {}
    for part in filter(str.strip, tf.split(",")):
        releases, moved, own = split_name(part)
        for choice in parse_choices(releases, matrix.as_on(platform)):
            version = choice.tensorflow if isinstance(choice, Pinned) else choice
            if isinstance(version, Version) and not platform.distribution_of(version):
                name = choice.name if isinstance(choice, Pinned) else str(choice)
                skipped.setdefault(f"no build for {platform.label}", []).append(name)
                continue
            plain = _locked(project, matrix, choice, moved, overrides, say)
            wanted = chosen_profiles(project, [own]) or profiles
            environments += [] if wanted else [plain]
            for profile in wanted:
                if profile.wants_gpu and "tensorflow-cpu" in pins(plain.lock):
                    reason = f"the profile {profile.name} needs a GPU, so use it with --python"
                    skipped.setdefault(f"built for the CPU, and {reason}", []).append(plain.name)
                elif applies_to(profile, plain):
                    environments.append(dataclasses.replace(plain, profile=profile))
                else:
                    skipped.setdefault(profile.condition, []).append(plain.entry.name)
    reasons = [f"{', '.join(names)}: {reason}" for reason, names in skipped.items()]
    if not environments:
        problem = f"Nothing can run. {'; '.join(reasons)}" if reasons else "--tf names no release"
        raise UsageError(f"{problem}. Try --tf latest.")
    for reason in reasons:
        say(f"skipped {reason}")
    return list({environment.name: environment for environment in environments}.values())


def applies_to(profile: Profile, environment: Locked) -> bool:
    return are_met(profile.requires, by_library(pins(environment.lock)), environment.entry.python)


def _locked(
    project: Project,
    matrix: Matrix,
    choice: Choice,
    in_name: Sequence[str],
    overrides: Sequence[str],
    say: Say,
) -> Locked:
    """Return a choice with the packages that its name and --with move. A pair uses its lock."""
    overrides = [text for text in in_name if text != KERAS_NIGHTLY] + list(overrides)
    if isinstance(choice, Pinned):
        keras = exact_keras(overrides)
        if keras and (pair := matrix.pair_of(choice.name, keras)):
            choice, overrides = pair, ()
        elif in_name and keras and keras == choice.version_of("keras"):
            overrides = ()
        environment = as_locked(choice, project.locks, this_platform())
        environment = dataclasses.replace(environment, matrix=str(project.matrix.resolve()))
        if not overrides and KERAS_NIGHTLY not in in_name:
            return environment
    # Imported only here, since it loads the clients of the package index.
    from gradwatch.host.envs import derive

    if not isinstance(choice, Pinned):
        environment = derive.outside_matrix(choice, matrix, say)
    if KERAS_NIGHTLY in in_name:
        environment = derive.with_keras_nightly(environment, say)
    return derive.overridden(environment, overrides, say) if overrides else environment


def local_environment(python: str) -> Local:
    path = Path(os.path.expanduser(python))
    inside = [path / "bin" / "python", path / "Scripts" / "python.exe"] if path.is_dir() else [path]
    named = python if inside == [Path(python)] else None
    found = next(filter(None, map(shutil.which, map(str, [named] if named else inside))), None)
    if found is None:
        raise UsageError(f"There is no Python at '{python}'. Give an interpreter's path.")
    # Not resolved: a virtual environment's interpreter is a link out of it.
    return Local(Path(os.path.abspath(found)))


def parse_choices(text: str, matrix: Matrix) -> list[Choice]:
    choices = [
        choice for part in text.split(",") if part.strip() for choice in _parse(part, matrix)
    ]
    if not choices:
        raise UsageError("--tf names no release. Try --tf latest.")
    return list(dict.fromkeys(choices))


def choice_names(text: str, matrix: Matrix) -> list[str]:
    return [c.name if isinstance(c, Pinned) else str(c) for c in parse_choices(text, matrix)]


def matrix_entries(tf: str, matrix: Matrix) -> list[Pinned]:
    choices = parse_choices(tf, matrix)
    for choice in choices:
        if not isinstance(choice, Pinned):
            raise UsageError(f"{choice} is not in the matrix. See `gradwatch env add`.")
    return [choice for choice in choices if isinstance(choice, Pinned)]


def plain_name(text: str) -> str:
    """2.15 for each of `v2.15`, `2.15.x` and `TF 2.15`."""
    return re.sub(r"^(?:tensorflow|tf)?[-= ]*v?(?=\d)|\.[x*]$", "", text.strip().lower())


def _parse(part: str, matrix: Matrix) -> Sequence[Choice]:
    name = plain_name(part)
    if entry := matrix.named(part.strip()) or matrix.named(name):
        return [entry]
    if keras := split_name(part).keras:
        releases = choice_names(split_name(part).releases, matrix)
        if pairs := [pair for each in releases if (pair := matrix.pair_of(each, keras))]:
            return pairs
        raise UsageError(f"{part.strip()} is not in the matrix. See `gradwatch env add`.")
    groups: dict[str, Sequence[Choice]] = {
        "all": matrix.entries,
        "quick": [entry for entry in matrix.entries if entry.name in matrix.quick],
        "latest": matrix.entries[-1:],
        "pairs": matrix.pairs,
        NIGHTLY: [NIGHTLY],
    }
    if name in groups:
        return groups[name]
    if ".." in name:
        return _range(part, matrix)
    try:
        version = Version(name)
    except InvalidVersion:
        hint = did_you_mean(name, [*groups, *matrix.names])
        raise UsageError(
            f"'{part.strip()}' names no release.{hint} "
            "Use a form such as 2.15, 2.8..2.15, 2.3.4, latest, nightly, quick or all."
        ) from None
    if len(version.release) < 3:
        raise UsageError(
            f"The matrix has no environment '{name}'; it has {', '.join(matrix.names)}. "
            "For another release, give its exact version, such as 2.3.4."
        )
    return [next((entry for entry in matrix.entries if entry.tensorflow == version), version)]


def _range(text: str, matrix: Matrix) -> list[Pinned]:
    first, _, last = text.partition("..")
    low, high = _bound(first, matrix, matrix.entries[0]), _bound(last, matrix, matrix.entries[-1])
    if low > high:
        raise UsageError(f"The range {text.strip()} runs backwards. Put the older release first.")
    entries = [entry for entry in matrix.entries if low <= entry.tensorflow.release[:2] <= high]
    if not entries:
        raise UsageError(f"The matrix has nothing in {text.strip()}. See `gradwatch env list`.")
    return entries


def _bound(text: str, matrix: Matrix, default: Pinned) -> tuple[int, ...]:
    name = plain_name(text)
    entry = {"": default, "latest": matrix.entries[-1]}.get(name) or matrix.named(name)
    if entry is not None:
        return entry.tensorflow.release[:2]
    if not re.fullmatch(r"\d{1,4}\.\d{1,4}(\.\d{1,4})?", name):
        raise UsageError(f"'{text.strip()}' cannot end a range. Write it like 2.8..2.15.")
    return Version(name).release[:2]
