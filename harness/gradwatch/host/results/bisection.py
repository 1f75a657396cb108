"""What a bisection found."""

import msgspec


class VersionChange(msgspec.Struct, frozen=True):
    """Two versions of `package` with different outcomes. Only `skipped` ones lie between them."""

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
