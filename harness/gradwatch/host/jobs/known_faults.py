"""What is recorded, for a release, against the calls that a traced script made."""

import re
from collections.abc import Iterator, Sequence

from gradwatch.host.catalog.apis.points import GENERIC, points_of
from gradwatch.host.catalog.apis.table import Call
from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.jobs.sweep import Apis
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results import store
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.results.sweep.records import ApiResult, Check
from gradwatch.host.results.sweep.store import baseline_for
from gradwatch.shared.numeric.outcomes import ROUND_VALUES, UNIMPLEMENTED
from gradwatch.shared.protocol.findings import short_path
from gradwatch.shared.protocol.messages import ApiUse

_ROUND = {value: name for name, value in ROUND_VALUES.items()}
_WHOLE_MATRIX = ("identity", "singular")


def known_faults(project: Project, info: EnvironmentInfo, uses: Sequence[ApiUse]) -> list[str]:
    if not uses:
        return []
    sweep = baseline_for(project, info)
    faulty = {
        name: (api, result)
        for api, result in (sweep.apis.items() if sweep else ())
        if result.is_faulty
        for name in (api, *result.aliases)
    }
    remarks = []
    for use in uses:
        api, result = faulty.get(use.api, (use.api, ApiResult()))
        found = next(_from_sweep(project, api, result, use), None) or _from_cases(api, use, info)
        if found:
            remarks.append(f"{short_path(use.file)}:{use.line}: {found}")
    return remarks


def meets_a_finding(project: Project, api: str, result: ApiResult, use: ApiUse) -> bool:
    return any(_from_sweep(project, api, result, use))


def _from_sweep(project: Project, api: str, result: ApiResult, use: ApiUse) -> Iterator[str]:
    candidates = [
        (text, check, failure.outcome)
        for text, call in result.calls.items()
        for check, failure in call.failed()
        if failure.outcome != UNIMPLEMENTED and check.dtype == use.dtype and check.mode in use.modes
    ]
    if not candidates:
        return
    calls = {call.text: call for call in Apis(project).table.get(api, ())}
    for text, check, outcome in candidates:
        if text in calls and _has_options_of(calls[text], use) and _is_at(calls[text], check, use):
            order = "second derivative" if check.mode == "second" else "gradient"
            where = "an ordinary point" if check.point == GENERIC else f"the point `{check.point}`"
            yield (
                f"on this release the sweep found the {order} of {api} by `{check.argument}` to be "
                f"{outcome} in {check.dtype} at {where}, which this call meets. "
                f"See `gradwatch show {api}`."
            )


def _has_options_of(call: Call, use: ApiUse) -> bool:
    """An entry that does more than pass its arguments and plain options is not compared."""
    for name, _, value in (constant.partition("=") for constant in call.signature.constants):
        # A switch or a name chooses the formula. A number, such as an axis, seldom does.
        is_choice = value in ("True", "False") or value.startswith("'")
        if is_choice and use.options.get(name) != value:
            return False
    expression = call.text.partition("->")[2].strip()
    if not expression:
        return True
    if not re.fullmatch(r"f\([a-z_]\w*(, [a-z_]\w*(=[\w.'\"-]+)?)*\)", expression):
        return False
    options = re.findall(r"(\w+)=([^,)]+)", expression.replace('"', "'"))
    return all(name == value or use.options.get(name) == value for name, value in options)


def _is_at(call: Call, check: Check, use: ApiUse) -> bool:
    if check.point == GENERIC:
        return True
    domains = call.signature.domains
    values = points_of(domains, call.points).get(check.point, [])
    needs = {}
    for name, value in zip(domains, values, strict=False):
        if check.point in (*_WHOLE_MATRIX, "equal", "negative"):
            needs[check.argument] = check.point
        elif (value == value.flat[0]).all() and value.flat[0] in _ROUND:
            # Only an elementwise function fails wherever one entry is at the point.
            is_elementwise = value.ndim < 2 and not re.search(r"norm|reduce|cum", call.api)
            label = _ROUND[value.flat[0]]
            needs[name] = label if is_elementwise else f"all_{label}"
    return bool(needs) and all(need in use.points.get(name, ()) for name, need in needs.items())


def _from_cases(api: str, use: ApiUse, info: EnvironmentInfo) -> str | None:
    """A case names its condition in `explains`: "uses tf.math.xlogy x=zero"."""
    keys = {f"uses {api} {name}={point}" for name, met in use.points.items() for point in met}
    shipped = shipped_project()
    for path in sorted(shipped.cases.glob("*/*.py")) if keys else ():
        if f'"uses {api} ' not in path.read_text(encoding="utf-8"):
            continue
        (case,) = select_cases(shipped.cases, [f"{path.parent.name}/{path.stem}"])
        series = ".".join(info.packages.get("tensorflow", "").split(".")[:2])
        recorded = store.read_baseline(shipped.results, series)
        result = recorded.cases.get(case.id) if recorded else None
        if result and result.verdict == "affected" and keys & {*case.explains}:
            return f"this call meets a case that affects {series}: {case.title} ({case.id})"
    return None
