"""gradwatch env"""

import click

from gradwatch.host.cli.common import (
    echo,
    echo_json,
    json_option,
    profile_option,
    say,
    tf_option,
    with_option,
)
from gradwatch.host.envs import prune as pruning
from gradwatch.host.envs.build import built
from gradwatch.host.envs.home import home, owned_folders, size_of
from gradwatch.host.envs.matrix import Matrix, load_matrix
from gradwatch.host.envs.platforms import PLATFORMS
from gradwatch.host.envs.profiles import split_names
from gradwatch.host.envs.selection import chosen_profiles, locked_environments
from gradwatch.host.errors import ExitStatus, GradwatchError, HarnessError
from gradwatch.host.files import relative_path
from gradwatch.host.jobs import environments
from gradwatch.host.project import find_project

_releases = click.argument("releases", metavar="[RELEASE]...", nargs=-1)


@click.group("env")
def command() -> None:
    """The pinned environments. They are built on demand, under GRADWATCH_HOME."""


@command.command("list")
@tf_option("all")
@click.option("--offline", is_flag=True, help="Do not ask the index for newer releases.")
@profile_option
@json_option
def list_environments(
    tf: str | None, offline: bool, profiles: tuple[str, ...], as_json: bool
) -> None:
    """List the matrix, with what is built and its size."""
    project = find_project()
    wanted = {profile.name for profile in chosen_profiles(project, profiles)}
    listed = environments.listed(project, tf or "all")
    rows = [row._asdict() for row in listed if wanted <= {*row.profiles}]
    if as_json:
        echo_json(rows)
        return
    columns = ("name", "python", "tensorflow", "keras", "tfp", "state")
    table = [[*columns, "size"]]
    table += [[*(str(row[key] or "-") for key in columns), _size(row["size"])] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        echo("  ".join(map(str.ljust, line, widths)).rstrip())
    if tf is None and (pairs := load_matrix(project.matrix).pairs):
        echo(f"{len(pairs)} pairs have another Keras; `gradwatch env list --tf pairs` lists them.")
    if tf is None and (others := environments.builds_to_prune(project, "")):
        size = _size(sum(map(size_of, others)))
        echo(f"{len(others)} other builds take {size}; `gradwatch env prune` deletes them.")
    echo(f"Home: {home()}")
    if not offline:
        _mention_new_releases(load_matrix(project.matrix))


@command.command()
@_releases
@tf_option("quick")
@with_option
@profile_option
def build(
    releases: tuple[str, ...], tf: str | None, overrides: tuple[str, ...], profiles: tuple[str, ...]
) -> ExitStatus:
    """Build environments now, so that later runs need no network."""
    status = ExitStatus.OK
    project, chosen = find_project(), _joined(releases, tf) or "quick"
    under = chosen_profiles(project, profiles)
    for environment in locked_environments(project, chosen, overrides, say, under):
        try:
            with built(environment, say):
                echo(f"{environment.name} is ready: {environment.python}")
        except HarnessError as error:
            say(f"error: {error}")
            status = error.status
    return status


@command.command()
@_releases
@tf_option("those without a current lock")
@click.option(
    "--platform",
    "platforms",
    multiple=True,
    metavar="NAME",
    help=f"{', '.join(PLATFORMS)} or all.  [this one, and those that have a lock]",
)
def lock(releases: tuple[str, ...], tf: str | None, platforms: tuple[str, ...]) -> None:
    """Resolve matrix entries, each as of its own date, into hashed locks."""
    current = 0
    for path in environments.lock(
        find_project(), _joined(releases, tf), split_names(platforms), say
    ):
        current += path is None
        if path is not None:
            echo(f"Wrote {relative_path(path)}")
    if current:
        echo(f"{current} locks were current already.")


@command.command()
@click.argument("version")
def add(version: str) -> None:
    """Add a release or a pair, such as 2.3.4 or 2.19+keras==3.12.0, to the matrix and lock it."""
    from gradwatch.host.envs.additions import add_release

    entry = add_release(find_project(), version, say)
    echo(f"Added {entry.name}: {', '.join(entry.packages)}, on Python {entry.python}.")
    if entry.awaits:
        echo(f"It awaits its tf-keras. Then `gradwatch track` adds {', '.join(entry.awaits)}.")
    echo(f"Record it: gradwatch run --tf {entry.name} --accept")


@command.command()
@_releases
@tf_option("those not in the matrix")
@click.option("--all", "everything", is_flag=True, help="Every environment and cached result.")
def prune(releases: tuple[str, ...], tf: str | None, everything: bool) -> None:
    """Delete stale, unfinished and one-off environments, and the installer's cache."""
    if everything:
        doomed = owned_folders("envs")
    else:
        doomed = environments.builds_to_prune(find_project(), _joined(releases, tf))
    freed = 0
    for folder, size, was_in_use in pruning.prune(doomed, results_cache=everything):
        name = f"{folder.parent.name}/{folder.name}"
        echo(f"kept {name}: in use" if was_in_use else f"deleted {name}")
        freed += 0 if was_in_use else size
    echo(f"Freed {_size(freed) if freed else 'nothing'}.")
    if kept := len(owned_folders("envs")):
        echo(f"{kept} environments remain; --all or --tf RELEASES deletes those not in use.")


def _joined(releases: tuple[str, ...], tf: str | None) -> str:
    return ",".join([*releases, *([tf] if tf else [])])


def _size(size: object) -> str:
    if not isinstance(size, int):
        return "-"
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _mention_new_releases(matrix: Matrix) -> None:
    from gradwatch.host.envs.additions import lacking_releases

    try:
        lacking = lacking_releases(matrix, timeout=5)
    except GradwatchError:
        say("The index did not answer, so newer releases were not looked for.")
        return
    if lacking:
        listed = ", ".join(map(str, lacking))
        echo(f"Upstream has {listed}, which the matrix lacks: gradwatch env add {lacking[-1]}")
