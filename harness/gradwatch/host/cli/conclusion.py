"""How `run` and `sweep` end: JUnit, what changed, and the exit status."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from gradwatch.host.cli.common import echo, say
from gradwatch.host.errors import ExitStatus
from gradwatch.host.files import write_atomically
from gradwatch.host.report.junit import junit_xml
from gradwatch.host.results.runs import Assessed, exit_status


def conclude(
    assessed: Sequence[Assessed],
    junit: Path | None,
    seconds: Mapping[tuple[str, str], float],
    *,
    is_accepted: bool,
    is_quiet: bool,
) -> ExitStatus:
    if junit:
        write_atomically(junit, junit_xml(assessed, seconds))
    tell = say if is_quiet else echo
    errors: dict[str, list[str]] = {}
    for environment, subject, state, text in assessed:
        if state == "error":
            errors.setdefault(text, []).append(subject)
        elif state in ("changed", "failed"):
            tell(f"\n{subject} on {environment}\n{textwrap.indent(text, '  ')}")
    if is_accepted and any(each.state != "error" for each in assessed):
        done = "Recorded what was measured." if errors else "Recorded."
        tell(f"\n{done} Run `gradwatch report` to bring the report up to date.")
    elif any(each.state == "changed" for each in assessed):
        tell("\nIf these changes are real, record them with --accept.")
    for reason, subjects in errors.items():
        lost = subjects[0] if len(subjects) == 1 else f"{len(subjects)} results"
        say(f"error: {reason}\n  not measured: {lost}")
    return exit_status(assessed, is_accepted=is_accepted)
