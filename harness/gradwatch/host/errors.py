"""The failures that gradwatch reports as one short message, and their exit statuses."""

import difflib
import enum
from collections.abc import Iterable

from gradwatch.shared.evidence import Evidence


class ExitStatus(enum.IntEnum):
    OK = 0
    FINDING = 1
    USAGE = 2
    HARNESS = 3


def exit_status(evidence: Evidence, if_incomplete: ExitStatus = ExitStatus.FINDING) -> ExitStatus:
    """Return 0 only for a pass. Without a fault, incomplete evidence gives `if_incomplete`."""
    if evidence.is_pass:
        return ExitStatus.OK
    return ExitStatus.FINDING if evidence.faults else if_incomplete


class GradwatchError(Exception):
    """Its message names the cause and the next step."""

    status: ExitStatus


class UsageError(GradwatchError):
    """An argument or a file that the user wrote is wrong."""

    status = ExitStatus.USAGE


class HarnessError(GradwatchError):
    """The harness or an environment failed, which says nothing about TensorFlow."""

    status = ExitStatus.HARNESS


class UnusableBuildError(HarnessError):
    """These packages do not resolve, install or import; the machine itself is fine."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
