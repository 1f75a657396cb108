"""Choose the environments to compare from --tf, --python and --profile."""

import dataclasses
import itertools
import shutil
from collections.abc import Sequence

from gradwatch.host.envs.environment import Environment, Local, Locked
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.profiles import DEFAULT, profile_named, split_names
from gradwatch.host.envs.selection import (
    Where,
    applies_to,
    known_profiles,
    local_environment,
    locked_environments,
)
from gradwatch.host.errors import UsageError
from gradwatch.host.project import Project


def choose_sides(
    project: Project, where: Where, pythons: Sequence[str], wanted: int, say: Say
) -> list[Environment]:
    """Return the old side and then the new. A --python comes before a release of --tf."""
    if where.overrides and not where.tf:
        raise UsageError("--with changes a pinned environment. Choose one with --tf.")
    if wanted == 1 and not (where.tf or pythons):
        pythons = ["python" if shutil.which("python") else "python3"]
    sides: list[Environment] = [*map(local_environment, pythons)]
    if len(pythons) == 2:
        sides = [Local(side.python, f"local-{n}") for n, side in enumerate(sides, start=1)]
    # The releases are looked up one at a time, so that one may be named twice.
    for part in filter(str.strip, (where.tf or "").split(",")):
        sides += locked_environments(project, part, where.overrides, say)
    profiles = [profile_named(n, known_profiles(project)) for n in split_names(where.profiles)]
    if len(sides) == 1 and profiles:
        sides *= len(profiles)
    if len(sides) != wanted or len(profiles) > wanted:
        raise UsageError(_miscount(max(len(sides), len(profiles)), wanted))
    for index, (side, profile) in enumerate(zip(sides, itertools.cycle(profiles))):
        if not isinstance(side, Locked) or applies_to(profile, side):
            sides[index] = dataclasses.replace(side, profile=profile)
        elif len(profiles) == wanted:
            raise UsageError(f"Nothing can run on {side.name}: {profile.condition}.")
    if profiles and not any(side.profile for side in sides):
        raise UsageError(f"Nothing can run: {profiles[0].condition}. Choose another release.")
    if any(side.profile for side in sides):
        return [dataclasses.replace(side, profile=side.profile or DEFAULT) for side in sides]
    return sides


def _miscount(given: int, wanted: int) -> str:
    if wanted == 1:
        return (
            f"--save and --against run one side, and {given} are named. Give one, like --tf 2.15."
        )
    return (
        f"compare needs two sides, and {given} {'is' if given == 1 else 'are'} named. Give "
        "--tf 2.15,2.22, or --python PATH in place of either, or --profile default,onednn, "
        "or one side with --save or --against."
    )
