"""What a bisection found."""

import msgspec


class VersionChange(msgspec.Struct, frozen=True):
    """Adjacent versions of `package` with different outcomes, but for those `skipped` between."""

    package: str
    before: str
    after: str
    before_outcome: str
    after_outcome: str
    before_packages: dict[str, str]
    after_packages: dict[str, str]
    skipped: list[str]
    held: str | None = None


class Bisection(msgspec.Struct, frozen=True):
    """`rerun` is the command that observes the subject, without its choice of environment."""

    transitions: list[VersionChange]
    skipped: dict[str, str]
    rerun: list[str]
