"""The platforms that environments are pinned for, and which TensorFlow each one has."""

import os
import platform
from dataclasses import dataclass

from packaging.version import Version

from gradwatch.host.errors import HarnessError, UsageError, did_you_mean


@dataclass(frozen=True)
class Platform:
    name: str
    label: str
    # uv's name for it, and a pattern for its wheels' tags.
    target: str
    wheel_tags: str
    # Newest first: from this release on, TensorFlow for the CPU is this distribution.
    builds: tuple[tuple[tuple[int, int], str], ...]

    def distribution_of(self, version: Version) -> str | None:
        return next((name for first, name in self.builds if version.release[:2] >= first), None)


# The baseline is recorded on this platform, so its files and names have no platform in them.
REFERENCE = Platform(
    "linux-x86_64",
    "Linux x86-64",
    "x86_64-unknown-linux-gnu",
    r"(many)?linux\w*_x86_64",
    (((2, 1), "tensorflow-cpu"), ((0, 0), "tensorflow")),
)
PLATFORMS = {
    each.name: each
    for each in (
        REFERENCE,
        Platform(
            "linux-aarch64",
            "Linux aarch64",
            "aarch64-unknown-linux-gnu",
            r"(many)?linux\w*_aarch64",
            (((2, 16), "tensorflow"), ((2, 8), "tensorflow-aarch64")),
        ),
        Platform(
            "macos-arm64",
            "macOS arm64",
            "aarch64-apple-darwin",
            r"macosx_\w+_(arm64|universal2)",
            (((2, 15), "tensorflow"), ((2, 13), "tensorflow-macos")),
        ),
    )
}


def machine_name() -> str:
    """Name this machine as `PLATFORMS` would, even if it is none of them."""
    if chosen := os.environ.get("GRADWATCH_PLATFORM"):
        return chosen
    system = {"Darwin": "macos"}.get(platform.system(), platform.system().lower())
    machine = platform.machine().lower()
    spellings = {"amd64": "x86_64", **({"arm64": "aarch64"} if system == "linux" else {})}
    return f"{system}-{spellings.get(machine, machine)}"


def this_platform() -> Platform:
    if machine_name() not in PLATFORMS:
        raise HarnessError(
            f"The pinned environments are for {', '.join(p.label for p in PLATFORMS.values())}, "
            f"and this is {machine_name()}. Pass --python PATH to use a TensorFlow that you "
            "installed."
        )
    return PLATFORMS[machine_name()]


def listed_platform() -> Platform:
    """Return this platform, or the baseline's, for commands that build nothing and run anywhere."""
    return PLATFORMS.get(machine_name(), REFERENCE)


def platform_named(name: str) -> Platform:
    if name not in PLATFORMS:
        hint = did_you_mean(name, PLATFORMS) or f" The platforms are: {', '.join(PLATFORMS)}."
        raise UsageError(f"There is no platform '{name}'.{hint}")
    return PLATFORMS[name]
