"""Gather an API's failing checks into items, so that one fault reads as one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gradwatch.host.catalog.apis.points import GENERIC
from gradwatch.host.catalog.apis.table import Call
from gradwatch.host.results.records import EnvironmentInfo
from gradwatch.host.results.sweep.records import ApiResult, CallResult, Check
from gradwatch.shared.numeric.outcomes import SILENT, UNIMPLEMENTED, loudness
from gradwatch.shared.numeric.sweep_grid import DTYPES, MODES

_POINTS_SHOWN = 4


class Kind(NamedTuple):
    """What tells two faults of one API apart, on any release."""

    is_unimplemented: bool
    is_second_order: bool = False
    needs_complex: bool = False
    needs_special_point: bool = False


class FailedCheck(NamedTuple):
    """One failing check. `detail` is empty unless it is the first check of its stored block."""

    call: str
    check: Check
    outcome: str
    detail: str


@dataclass(frozen=True)
class Item:
    api: str
    kind: Kind
    checks: tuple[FailedCheck, ...]

    @cached_property
    def outcomes(self) -> list[str]:
        return sorted({each.outcome for each in self.checks}, key=lambda o: (loudness(o), o))

    @property
    def is_silent(self) -> bool:
        return self.outcomes[0] in SILENT

    @property
    def modes(self) -> list[str]:
        return sorted({each.check.mode for each in self.checks}, key=MODES.index)

    @property
    def dtypes(self) -> list[str]:
        return sorted({each.check.dtype for each in self.checks}, key=DTYPES.index)

    @property
    def example(self) -> FailedCheck:
        """The check to show: one with a detail, in the simplest mode, dtype and point."""
        return min(
            self.checks,
            key=lambda each: (
                not each.detail,
                MODES.index(each.check.mode),
                DTYPES.index(each.check.dtype),
                each.check.point != GENERIC,
            ),
        )

    @property
    def headline(self) -> str:
        points = list(dict.fromkeys(each.check.point for each in self.checks))
        arguments = dict.fromkeys(each.check.argument for each in self.checks)
        where = "at a generic point" if GENERIC in points else f"at {_few(points)}"
        scope = f"in {', '.join(self.modes)}; {', '.join(self.dtypes)}; by {', '.join(arguments)}"
        headline = f"{', '.join(self.outcomes)} {scope}"
        return headline if self.kind.is_unimplemented else f"{headline}; {where}"

    @property
    def evidence(self) -> str:
        _, check, outcome, detail = self.example
        return f"{check.mode}, {check.dtype}, {check.point}, {check.argument}: {detail or outcome}"


class Reproducible(NamedTuple):
    """An item, with the entry and the record that its example comes from."""

    item: Item
    call: Call
    result: CallResult
    environment: EnvironmentInfo


def failed_checks(text: str, call: CallResult) -> Iterator[tuple[Kind, FailedCheck]]:
    outcomes = {check: failure.outcome for check, failure in call.failed()}
    faults = {check for check, outcome in outcomes.items() if outcome != UNIMPLEMENTED}
    details = call.details()
    for check, outcome in outcomes.items():
        in_real_dtypes = (check._replace(dtype=dtype) for dtype in ("float64", "float32"))
        real = next((each for each in in_real_dtypes if each in faults), None)
        kind = Kind(
            is_unimplemented=False,
            is_second_order=check.mode == "second",
            needs_complex=check.dtype.startswith("complex") and real is None,
            needs_special_point=(real or check)._replace(point=GENERIC) not in faults,
        )
        failed = FailedCheck(text, check, outcome, details.get(check, ""))
        yield Kind(is_unimplemented=True) if outcome == UNIMPLEMENTED else kind, failed


def items_of(api: str, result: ApiResult) -> list[Item]:
    calls = result.calls.items()
    return gathered(api, (pair for text, call in calls for pair in failed_checks(text, call)))


def gathered(api: str, checks: Iterable[tuple[Kind, FailedCheck]]) -> list[Item]:
    groups: dict[Kind, list[FailedCheck]] = {}
    for kind, failed in checks:
        groups.setdefault(kind, []).append(failed)
    return [Item(api, kind, tuple(groups[kind])) for kind in sorted(groups)]


def _few(names: list[str]) -> str:
    rest = len(names) - _POINTS_SHOWN
    return ", ".join(names[:_POINTS_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
