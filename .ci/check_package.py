"""Install gradwatch into fresh environments, and run the main job from an empty folder."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from gradwatch.envs.interpreters import interpreter
from gradwatch.envs.tools import uv_program

ROOT = Path(__file__).resolve().parents[1]
# The main job may be served from the cache, so one family is also run afresh.
COMMANDS = (
    "--version",
    "run tape --no-cache",
    "run",
    "search hypot",
    "report --html site",
    "show tf.linalg.det",
    "bundle",
)


def uv(*arguments: str | Path) -> None:
    subprocess.run([uv_program(), "--quiet", *arguments], check=True)


def installed_files(environment: Path) -> set[Path]:
    (package,) = environment.glob("lib/*/site-packages/gradwatch")
    assert (package / "py.typed").exists()
    return {path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def check(source: str, python: str) -> None:
    print(f"{source} on Python {python}", flush=True)
    with tempfile.TemporaryDirectory() as scratch, interpreter(python, print) as base:
        environment, empty = Path(scratch, "venv"), Path(scratch, "empty")
        empty.mkdir()
        uv("venv", "--no-project", "--python", base, environment)
        uv("pip", "install", "--python", environment, source)
        before = installed_files(environment)
        for command in COMMANDS:
            program = [environment / "bin" / "gradwatch", *command.split()]
            subprocess.run(program, cwd=empty, check=True, stdout=subprocess.DEVNULL)
        assert installed_files(environment) == before, "it wrote into the installed package"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="also install the last commit by URL")
    with_git = parser.parse_args().git
    with tempfile.TemporaryDirectory() as built:
        uv("build", ROOT, "--out-dir", built)
        (wheel,) = Path(built).glob("*.whl")
        for source in [str(wheel), *([f"git+{ROOT.as_uri()}"] if with_git else [])]:
            for python in ("3.10", "3.13"):
                check(source, python)


if __name__ == "__main__":
    main()
