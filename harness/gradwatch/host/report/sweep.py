"""A sweep's findings as text, JSON and Markdown."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from gradwatch.host.catalog.apis.signature import is_own
from gradwatch.host.report.text import count, markdown_code, markdown_text
from gradwatch.host.results.sweep.assessment import why_unchecked
from gradwatch.host.results.sweep.changes import profile_changes
from gradwatch.host.results.sweep.history import FAILS, item_histories, spans_by_state
from gradwatch.host.results.sweep.items import Item, failed_checks, items_of
from gradwatch.host.results.sweep.records import ApiResult, SweepDocument
from gradwatch.shared.numeric.sweep_grid import DTYPES, MODES

_REFUSALS_SHOWN = 10


def tally(document: SweepDocument) -> str:
    results = document.apis.values()
    checked = sum(result.is_checked for result in results)
    faulty = sum(result.is_faulty for result in results)
    text = (
        f"{count(document.check_count, 'check')} of {count(checked, 'API')}; {faulty} with faults"
    )
    return text + (f"; {len(results) - checked} unsupported" if checked < len(results) else "")


def as_text(document: SweepDocument) -> Iterator[str]:
    items = _items(document)
    for heading, is_unimplemented in (("Faults", False), ("No gradient defined", True)):
        group = [item for item in items if item.kind.is_unimplemented == is_unimplemented]
        if group:
            yield f"\n{heading} on {document.name} ({len(group)})"
        for item in group:
            yield f"  {item.api}: {item.headline}"
            if not is_unimplemented:
                yield f"      {item.evidence}"
    unchecked = {api: result for api, result in document.apis.items() if not result.is_checked}
    if len(unchecked) <= _REFUSALS_SHOWN:
        yield from (f"{api}: {coverage(result)}" for api, result in unchecked.items())
    for api, result in document.apis.items():
        if is_own(api) and result.is_checked:
            measured = {mode for mode, _ in _measured_cells(result)}
            if missed := [mode for mode in result.mode_names if mode not in measured]:
                yield f"{api}: could not be checked in {', '.join(missed)}"
    yield f"\n{document.name}: {tally(document)}"


def as_json(document: SweepDocument) -> dict[str, object]:
    findings = [
        {"api": api, **check._asdict(), "outcome": outcome, "call": text, "detail": detail or None}
        for api, result in document.apis.items()
        for text, call in result.calls.items()
        for _, (_, check, outcome, detail) in failed_checks(text, call)
    ]
    return {
        "environment": document.environment,
        "checks": document.check_count,
        "findings": findings,
        "unsupported": [api for api, result in document.apis.items() if not result.is_checked],
        "gradient_functions": {
            "exercised": document.exercised.split(),
            "unexercised": document.unexercised.split(),
        },
    }


def coverage(result: ApiResult) -> str:
    """Say in which modes and dtypes the API was checked, or why it was not."""
    cells = _measured_cells(result)
    if not cells:
        reasons = (why_unchecked(call) for call in result.calls.values())
        return f"unsupported: {next(reasons, 'the release lacks it')}"
    modes = [mode for mode in MODES if any((mode, dtype) in cells for dtype in DTYPES)]
    dtypes = [dtype for dtype in DTYPES if any((mode, dtype) in cells for mode in MODES)]
    return f"checked in {', '.join(modes)}; {', '.join(dtypes)}"


def api_text(api: str, documents: Sequence[SweepDocument]) -> Iterator[str]:
    """Yield the lines of `show` for an API. `documents` has the oldest release first."""
    results = {document.name: document.apis[api] for document in documents if api in document.apis}
    if not results:
        yield f"Not recorded. Check it now: gradwatch sweep {api}"
        return
    newest = next((r for r in reversed(results.values()) if r.calls), ApiResult())
    if newest.aliases:
        yield f"Also named {', '.join(newest.aliases)}"
    for text, call in newest.calls.items():
        yield f"Called with {text}"
        if call.points:
            yield f"    at {', '.join(call.points.split())}"
    histories = item_histories(api, documents)
    for history in histories:
        item = history.item
        label = "No gradient defined" if item.kind.is_unimplemented else "Fault"
        yield f"\n{label}: {item.headline}"
        yield f"    {history.summary}"
        yield f"    On {history.release}, {item.evidence}"
    yield "" if histories else "\nNo check failed.\n"
    for state, span in spans_by_state({n: coverage(r) for n, r in results.items()}).items():
        yield f"{span}: {state}"
    if histories:
        yield f"\nFor a script that shows it: gradwatch show {api} --script"


def profile_text(
    api: str, documents: Sequence[SweepDocument], profiles: Sequence[SweepDocument]
) -> Iterator[str]:
    narrowed = [replace(doc, apis={api: doc.apis[api]}) for doc in profiles if api in doc.apis]
    for info, changes in profile_changes(documents, narrowed):
        lead = f"With {info.profile} on {info.release}"
        yield from (f"{lead}: {' -> '.join(change.sides)}" for change in changes)
        if not changes:
            yield f"{lead}: no finding differs"


def markdown_report(
    documents: Sequence[SweepDocument],
    reasons: Mapping[str, str],
    profiles: Sequence[SweepDocument] = (),
) -> str:
    """Return the sweep's report. `reasons` says why each unexercised gradient function is so."""
    latest = [document for document in documents if document.name != "nightly"][-1:] or documents
    newest = latest[-1]
    lines = [
        "# The sweep of APIs\n",
        "<!-- Written by `gradwatch report` from recorded results; do not edit. -->\n",
        "`gradwatch show API` has the details of each, and `--script` a script that shows it.\n",
        "| Release | Modes | APIs checked | Checks | APIs with faults |\n|---|---|--:|--:|--:|",
    ]
    for document in documents:
        results = [result for result in document.apis.values() if result.is_checked]
        modes = [mode for mode in MODES if _is_covered(mode, results)]
        cells = [document.name, "all" if len(modes) == len(MODES) else ", ".join(modes)]
        cells += map(str, (len(results), document.check_count, sum(r.is_faulty for r in results)))
        lines.append(f"| {' | '.join(map(markdown_text, cells))} |")
    faulty = sorted({api for doc in documents for api, r in doc.apis.items() if r.is_faulty})
    histories = [history for api in faulty for history in item_histories(api, documents)]
    histories = [history for history in histories if not history.item.kind.is_unimplemented]
    name = markdown_text(newest.name)
    for heading, is_open in ((f"Faults of {name}", True), ("Faults of other releases", False)):
        group = [h for h in histories if (h.states.get(newest.name) == FAILS) == is_open]
        lines.append(f"\n## {heading} ({len(group)})\n\n| API | Fault | Releases |\n|---|---|---|")
        for history in group:
            fault, releases = markdown_text(history.item.headline), markdown_text(history.summary)
            lines.append(f"| {markdown_code(history.item.api)} | {fault} | {releases} |")
    for info, changes in profile_changes(documents, profiles):
        heading = f"What {info.profile} changes on {info.release} ({len(changes)})"
        lines.append(
            f"\n## {markdown_text(heading)}\n\n| API | By default | With it |\n|---|---|---|"
        )
        for change in changes:
            sides = " | ".join(map(markdown_text, change.sides))
            lines.append(f"| {markdown_code(change.item.api)} | {sides} |")
    missing = [item for item in _items(newest) if item.kind.is_unimplemented]
    lines.append(f"\n## No gradient defined on {name} ({len(missing)})\n")
    lines += [f"- {markdown_code(item.api)}: {markdown_text(item.headline)}" for item in missing]
    return "\n".join([*lines, *_registry(newest, reasons)]) + "\n"


def _registry(document: SweepDocument, reasons: Mapping[str, str]) -> Iterator[str]:
    if not reasons:
        return
    used, unused = document.exercised.split(), document.unexercised.split()
    yield f"\n## Gradient functions of {markdown_text(document.name)}\n"
    yield f"The sweep exercises {len(used)} of {len(used) + len(unused)}. The others:\n"
    groups: dict[str, list[str]] = {}
    for name in unused:
        groups.setdefault(reasons.get(name, "No reason is recorded."), []).append(name)
    for reason, names in groups.items():
        yield f"- {markdown_text(reason)} {', '.join(map(markdown_code, names))}"


def _measured_cells(result: ApiResult) -> set[tuple[str, str]]:
    return {
        (check.mode, check.dtype)
        for call in result.calls.values()
        for check, outcome in call.outcomes().items()
        if outcome != "unsupported"
    }


def _is_covered(mode: str, results: Sequence[ApiResult]) -> bool:
    """Whether the mode was run for every API, and the release has it."""
    is_measured = any(mode == seen for result in results for seen, _ in _measured_cells(result))
    return is_measured and all(mode in result.mode_names for result in results)


def _items(document: SweepDocument) -> list[Item]:
    return [item for api, result in document.apis.items() for item in items_of(api, result)]
