"""gradwatch bundle"""

from pathlib import Path

import click

from gradwatch.host.cli.common import echo
from gradwatch.host.jobs.bundle import write_bundle


@click.command("bundle")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a wheel of watch, check and GradientLogger into FOLDER, and print its path.

    It has no dependencies, and installs beside any TensorFlow on Python 3.6 and newer.
    """
    echo(str(write_bundle(folder)))
