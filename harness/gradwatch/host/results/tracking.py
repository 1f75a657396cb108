"""What `track` recorded."""

from dataclasses import dataclass, field

from gradwatch.host.results.sweep.changes import Upgrade


@dataclass
class Tracked:
    """By release, `doubtful` has cases that need a look, and `unlisted` new APIs with no entry."""

    recorded: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    upgrades: list[Upgrade] = field(default_factory=list)
    doubtful: dict[str, list[str]] = field(default_factory=dict)
    unlisted: dict[str, list[str]] = field(default_factory=dict)
    reports_read: int = 0
    unread_because: list[str] = field(default_factory=list)
    # What is still to be recorded, while `track` runs.
    pending: list[str] = field(default_factory=list)
