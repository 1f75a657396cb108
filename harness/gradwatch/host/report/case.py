"""One case, for a terminal: its cause, its ranges and its workarounds."""

import textwrap
from collections.abc import Callable, Iterator

from gradwatch.host.jobs.show import RecordedCase
from gradwatch.host.report.headlines import headline, transition_label
from gradwatch.host.report.marks import role_label
from gradwatch.host.report.text import shorten


def case_text(recorded: RecordedCase, paint: Callable[..., str]) -> Iterator[str]:
    history, case = recorded.history, recorded.history.case
    yield paint(case.title, bold=True)
    yield paint("  ".join(filter(None, [case.id, case.kind])))
    for url, state in history.reports:
        yield paint(f"{url}  {state or ''}".rstrip())
    yield paint(f"\n{case.cause}\n" if case.cause else "")
    yield paint(headline(history), bold=True)
    width = max((len(span.label) for span in history.ranges), default=0)
    for index, span in enumerate(history.ranges):
        if index:
            label = transition_label(history, history.transitions[index - 1])
            yield paint(f"  {'':{width}}  -- {label}", dim=True)
        yield paint(f"  {span.label:{width}}  {shorten(span.result.describe(), 200)}")
    for point in history.blocked:
        yield paint(f"  blocked on {point.environment.name}: {point.result.reason}")
    for name, result in recorded.chosen.items():
        yield paint(f"\nOn {name}: {result.describe() if result else 'not measured'}")
    if case.no_workaround:
        yield paint(f"\nNo workaround: {case.no_workaround}")
    for variant in case.variants[1:]:
        coverage = history.coverage(variant.name)
        yield paint(f"\n{role_label(variant)} ({variant.name}): {coverage}", bold=True)
        text = variant.code if variant.role == "fix" else variant.advice
        yield paint(textwrap.indent(text, "    "))
