"""A bisection's result as Markdown that can be pasted into an upstream issue."""

import shlex
from collections.abc import Iterator, Mapping

from gradwatch.host.envs.platforms import listed_platform
from gradwatch.host.packages import LABELS, library_name
from gradwatch.host.report.text import markdown_code, markdown_text, shorten
from gradwatch.host.results.bisection import Bisection


def issue_text(subject: str, bisection: Bisection) -> Iterator[str]:
    transitions, skipped, rerun = bisection.transitions, bisection.skipped, bisection.rerun
    for transition in transitions:
        name, before, after = transition.package, transition.before, transition.after
        held = f", with the rest of TensorFlow {transition.held} held" if transition.held else ""
        yield f"### {markdown_code(subject)} changes between {name} {before} and {after}{held}\n"
        yield f"| {name} | Outcome | Beside it |\n|---|---|---|"
        yield _row(name, before, transition.before_outcome, transition.before_packages)
        yield _row(name, after, transition.after_outcome, transition.after_packages)
        if transition.skipped:
            yield f"\nCould not be tried in between: {', '.join(transition.skipped)}."
        yield f"\nTo see both outcomes, on {listed_platform().label}:\n"
        for version in (before, after):
            moved = (
                ["--tf", transition.held, "--with", f"{name}=={version}"] if transition.held else []
            )
            yield "    " + shlex.join([*rerun[:3], *(moved or ["--tf", version]), *rerun[3:]])
        yield ""
    if not transitions:
        yield f"No change found for {markdown_code(subject)}.\n"
    if skipped:
        yield "Skipped:\n"
        for label, reason in skipped.items():
            yield f"- {markdown_text(label)}: {markdown_code(shorten(reason, 200))}"


def _row(name: str, version: str, outcome: str, packages: Mapping[str, str]) -> str:
    others = [n for n in LABELS if n in packages and n != library_name(name)]
    beside = ", ".join(f"{LABELS[other]} {packages[other]}" for other in others)
    return f"| {version} | {markdown_code(shorten(outcome, 300))} | {beside} |"
