"""An API across releases: where each of its faults is, and where it was seen to be absent."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from gradwatch.host.results.sweep.items import Item, Kind, items_of
from gradwatch.host.results.sweep.records import ApiResult, Check, SweepDocument

FAILS, RIGHT, UNKNOWN = "fails", "right", "not measured"
_FAILS_OTHERWISE = "fails in another way"


@dataclass(frozen=True)
class ItemHistory:
    """One fault across releases.

    `item` is the fault as it is on `release`, the newest that has it. `states` says, for each
    release, whether it fails there, is right, or was not measured.
    """

    item: Item
    release: str
    states: dict[str, str]
    #: The releases that have a fault of its kind, but in none of its modes.
    in_other_modes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        spans = spans_by_state(self.states | dict.fromkeys(self.in_other_modes, _FAILS_OTHERWISE))
        return "; ".join(f"{state} on {spans[state]}" for state in spans if state != UNKNOWN)


def item_histories(api: str, documents: Sequence[SweepDocument]) -> list[ItemHistory]:
    """Return each fault's history, the latest first. `documents` has the oldest release first."""
    results = {doc.name: doc.apis[api] for doc in documents if api in doc.apis}
    present: dict[Kind, dict[str, Item]] = {}
    for release, result in results.items():
        for item in items_of(api, result):
            present.setdefault(item.kind, {})[release] = item
    histories = []
    for kind in sorted(present):
        newest = [name for name in present[kind] if name != "nightly"] or ["nightly"]
        shown, occurrences = present[kind][newest[-1]], list(present[kind].values())
        earlier, states = 0, {}
        for release, result in results.items():
            if release in present[kind]:
                earlier, states[release] = earlier + 1, FAILS
            else:
                # The fault may show in other calls and modes before and after this release. It
                # counts as right here only if the checks of both, and those shown, pass.
                around = [*occurrences[max(earlier - 1, 0) : earlier + 1], shown]
                states[release] = _state_without(around, result)
        others = (
            name for name, item in present[kind].items() if not {*item.modes} & {*shown.modes}
        )
        histories.append(ItemHistory(shown, newest[-1], states, tuple(others)))
    return sorted(histories, key=lambda history: -list(results).index(history.release))


def spans_by_state(states: dict[str, str]) -> dict[str, str]:
    """Return each state's runs of releases as text, such as `2.4 to 2.9, 2.11`."""
    runs: dict[str, list[str]] = {}
    for state, group in itertools.groupby(states, states.__getitem__):
        names = list(group)
        last = [names.pop()] if len(names) > 1 and names[-1] == "nightly" else []
        span = f"{names[0]} to {names[-1]}" if len(names) > 2 else ", ".join(names)
        runs.setdefault(state, []).extend([span, *last])
    return {state: ", ".join(each) for state, each in runs.items()}


def _state_without(items: Sequence[Item], result: ApiResult) -> str:
    """Return the least reassuring state of a fault, on a release that does not have it."""
    calls = {failed.call for item in items for failed in item.checks} & {*result.calls}
    outcomes = {text: result.calls[text].outcomes() for text in calls}
    states = (_absence(item, outcomes) for item in items)
    return min(states, key=lambda s: (s == RIGHT, s.startswith(RIGHT), s == UNKNOWN))


def _absence(item: Item, outcomes: dict[str, dict[Check, str]]) -> str:
    """A fault is gone only where the same checks that showed it pass."""
    now = [
        (f.check.mode, outcomes.get(f.call, {}).get(f.check, "unsupported")) for f in item.checks
    ]
    if any(outcome not in ("ok", "unsupported") for _, outcome in now):
        return _FAILS_OTHERWISE
    passing = [mode for mode in item.modes if (mode, "ok") in now]
    if passing and passing != item.modes:
        return f"{RIGHT} in {', '.join(passing)}"
    return RIGHT if passing else UNKNOWN
