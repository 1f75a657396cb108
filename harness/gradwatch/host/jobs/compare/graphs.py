"""Find the differences that appear only in a graph, which the eager comparison cannot see."""

import itertools
import math
from collections.abc import Iterator, Sequence

from gradwatch.host.jobs.compare import endings
from gradwatch.host.jobs.compare.endings import SIDES, source_at
from gradwatch.host.results.comparison import TrainingComparison
from gradwatch.host.results.script_runs import GradientStatus, GraphDeviation, GraphRun
from gradwatch.shared.numeric.differences import USEFUL_ERROR
from gradwatch.shared.numeric.tolerances import SINGLE
from gradwatch.shared.protocol.messages import Difference, FirstGradient

# One side counts as wrong only if the other deviates this many times less than the tolerance.
_CLEARLY = 10
Sides = tuple[GraphRun, GraphRun]
Names = tuple[str, str]


def deviations(
    in_graphs: Sequence[FirstGradient], eagerly: Sequence[FirstGradient]
) -> list[GraphDeviation]:
    """Return a deviation for each line at which both runs had the same targets and sources."""
    found: dict[tuple[str, int], float] = {}
    for eager, own in itertools.product(eagerly, in_graphs):
        starts = _apart(own.targets, eager.targets), _apart(own.sources, eager.sources)
        if all(start < SINGLE.rtol for start in starts):
            place, share = (eager.file, eager.line), _apart(own.gradients, eager.gradients)
            found[place] = min(share, found.get(place, share))
    return [GraphDeviation(file, line, share) for (file, line), share in found.items()]


def account_for(
    comparison: TrainingComparison, sides: Sides, rtol: float | None, *, by_line: bool
) -> None:
    """Compare two sides that agree eagerly. `by_line` is false if the script may be edited."""
    runs, names = [side.run for side in sides], comparison.names
    if any(run.has_failed or endings.is_machines_fault(run) for run in runs):
        endings.account_for(comparison, *runs)
        return
    bound = USEFUL_ERROR if rtol is None else rtol
    lost = _bad_on_one_side(sides, names, by_line)
    # Only the first wrong gradient is reported, since the later ones may follow from it.
    comparison.differences = lost or [*_wrong_on_one_side(sides, names, bound, by_line)][:1]


def _bad_on_one_side(sides: Sides, names: Names, by_line: bool) -> list[Difference]:
    def key(seen: GradientStatus) -> object:
        return (seen.file, seen.line, seen.index) if by_line else seen.index

    bad = [{key(seen): seen for seen in side.run.bad_gradients} for side in sides]
    found: dict[tuple[object, ...], Difference] = {}
    for side in (0, 1):
        for seen in bad[side].values():
            if key(seen) not in bad[1 - side] and seen.api != "optimizer":
                told = f"in a graph, the gradient is {seen.status} on {names[side]} only"
                what = "trained" if seen.status == "none" else "gradient"
                first = _difference(what, seen.file, seen.line, told, side)
                group = seen.file, seen.line, side, seen.status
                found.setdefault(group, first).variables.append(seen.name)
    return list(found.values())


def _wrong_on_one_side(
    sides: Sides, names: Names, bound: float, by_line: bool
) -> Iterator[Difference]:
    for side in (0, 1):
        for file, line, share in sides[side].departures:
            others = sides[1 - side].departures
            theirs = [d.share for d in others if not by_line or (d.file, d.line) == (file, line)]
            if share > bound and max(theirs, default=math.inf) < bound / _CLEARLY:
                told = f"in a graph on {names[side]}, the gradient differs from the eager one"
                yield _difference("gradient", file, line, told, side)


def _difference(what: str, file: str | None, line: int | None, told: str, side: int) -> Difference:
    return Difference(what, 1, [], file, line, source_at(file, line), told, faulty=SIDES[side])


def _apart(one: Sequence[float], other: Sequence[float]) -> float:
    """Return the distance between two summaries, as a share of the larger norm."""
    return math.dist(one[1:], other[1:]) / (max(one[1], other[1]) or 1)
