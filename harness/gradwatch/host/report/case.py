"""What `show` prints of a case, and of where its answers come from."""

import shlex
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from gradwatch.host.envs.selection import split_name
from gradwatch.host.jobs.named import NamedEnvironment
from gradwatch.host.jobs.show import RecordedApi, RecordedCase
from gradwatch.host.report.headlines import headline, transition_label
from gradwatch.host.report.marks import role_label
from gradwatch.host.report.text import shorten
from gradwatch.host.results.archive import Answer


def case_text(recorded: RecordedCase, paint: Callable[..., str]) -> Iterator[str]:
    history, case = recorded.history, recorded.history.case
    yield paint(case.title, bold=True)
    yield paint("  ".join(filter(None, [case.id, case.kind])))
    for url, state in history.reports:
        yield paint(f"{url}  {state or ''}".rstrip())
    yield paint(f"\n{case.cause}\n" if case.cause else "")
    yield paint(headline(history), bold=True)
    timeline = history.deciding
    width = max((len(span.label) for span in timeline.ranges), default=0)
    for index, span in enumerate(timeline.ranges):
        if index:
            label = transition_label(timeline, timeline.transitions[index - 1])
            yield paint(f"  {'':{width}}  -- {label}", dim=True)
        yield paint(f"  {span.label:{width}}  {shorten(span.result.describe(), 200)}")
    for point in history.blocked:
        yield paint(f"  blocked on {point.environment.name}: {point.result.reason}")
    for named, answer in recorded.chosen:
        parts = [answer.result.describe()] if answer else []
        parts += filter(None, [basis_of(named.name, answer, f"run {shlex.quote(case.id)}")])
        yield paint(f"\nOn {_with_profile(named)}: {'; '.join(parts)}")
    if history.keras_advice:
        yield paint(f"\n{history.keras_advice}", bold=True)
    if case.no_workaround:
        yield paint(f"\nNo workaround: {case.no_workaround}")
    for variant in case.variants[1:]:
        coverage = timeline.coverage(variant.name)
        yield paint(f"\n{role_label(variant)} ({variant.name}): {coverage}", bold=True)
        text = variant.code if variant.role == "fix" else variant.advice
        yield paint(textwrap.indent(text, "    "))


def api_notes(api: RecordedApi) -> Iterator[str]:
    for fault in api.by_keras:
        yield f"\nBy release of Keras: {fault.history.item.headline}\n    {fault.summary}"
    for named, answer in api.chosen:
        # A release from before the sweep's range needs no remark beside those that have a record.
        is_expected = answer is None and named.is_recorded and api.documents
        if not is_expected and (basis := basis_of(named.name, answer, f"sweep {api.name}")):
            yield f"On {_with_profile(named)}: {basis}"


def basis_of(name: str, answer: Answer[Any] | None, command: str) -> str | None:
    """Say that an answer is inferred or missing, and how to measure it. Else return None."""
    if answer and not answer.inferred_from:
        return None
    basis = f"inferred from {answer.inferred_from}" if answer else "not measured"
    return f"{basis}. Measure it: gradwatch {command} --tf {shlex.quote(name)}"


def _with_profile(named: NamedEnvironment) -> str:
    profile = split_name(named.name).profile
    return f"{named.name.removesuffix('+' + profile)} with {profile}" if profile else named.name
