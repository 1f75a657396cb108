"""Bisect a subject over TensorFlow's releases, its nightlies, or one other package."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from packaging.version import Version

from gradwatch.host.envs import derive, index
from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.home import Say
from gradwatch.host.envs.locks import as_locked, pins
from gradwatch.host.envs.matrix import Matrix, Pinned
from gradwatch.host.envs.platforms import this_platform
from gradwatch.host.envs.profiles import Profile
from gradwatch.host.envs.selection import applies_to
from gradwatch.host.errors import UnusableBuildError, UsageError
from gradwatch.host.jobs.bisect.boundaries import Search
from gradwatch.host.jobs.bisect.subjects import BisectSubject, BuildResult
from gradwatch.host.packages import by_library, library_name
from gradwatch.host.project import Project
from gradwatch.host.results.bisection import VersionChange
from gradwatch.host.runner.cache import Cache
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.target import Target

# With no recorded results to start from, this many builds are tried before narrowing.
_SAMPLES = 5


class StaleRecordError(Exception):
    """The recorded results are not those of the subject as it is now."""


@dataclass(frozen=True)
class Bounds:
    low: Version | None = None
    high: Version | None = None

    def __contains__(self, version: Version) -> bool:
        return (self.low or version) <= version <= (self.high or version)


@dataclass
class Bisector:
    """Each observation is saved as it is made, so a search that is run again resumes."""

    project: Project
    matrix: Matrix
    subject: BisectSubject
    recorded: Mapping[str, BuildResult]
    bounds: Bounds
    options: Options
    say: Say
    profile: Profile | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    _is_confirming: bool = False
    _observations: dict[str, BuildResult] = field(default_factory=dict)

    def over_releases(self, entries: Sequence[Pinned]) -> list[VersionChange]:
        """Sample the matrix's releases and the two bounds, and search between those that differ."""
        releases = index.tensorflow_releases()
        ends = [end for end in (self.bounds.low, self.bounds.high) if end is not None]
        for end in ends:
            index.exactly(releases, end, "TensorFlow")
        anchors = sorted({*ends, *(e.tensorflow for e in entries if e.tensorflow in self.bounds)})
        usable = [version for version in anchors if self._release(version).signature is not None]
        found = []
        for low, high in itertools.pairwise(usable):
            between = [v for v in releases if low < v < high and not v.is_prerelease]
            found += self._search("tensorflow", [low, *between, high], self._release)
        if not found:
            # "Nothing changes" is an answer too, so both its ends are really run.
            for version in {*usable[:1], *usable[-1:]}:
                self._confirmed(self._release, version)
        return found

    def over_nightlies(self) -> list[VersionChange]:
        versions = [version for version in index.nightlies() if version in self.bounds]
        if len(versions) < 2:
            wanted = self.bounds.low or self.bounds.high or Version("0")
            hint = index.nearest(index.nightlies(), wanted)
            raise UsageError(f"There are fewer than two nightlies in that range. {hint}")
        is_narrowed = self.bounds.low and self.bounds.high
        return self._search("tf-nightly", versions, self._release, 2 if is_narrowed else _SAMPLES)

    def over_package(self, name: str, held: Sequence[Pinned]) -> list[VersionChange]:
        """Vary one package in each `held` environment, or by default where the matrix changes."""
        if self.bounds.low and self.bounds.high and not held:
            high = self.bounds.high
            recent = (
                e for e in self.matrix.entries if (self._pin(e, name) or Version("0")) >= high
            )
            held = [next(recent, self.matrix.entries[-1])]
        if held and (self.bounds.low or self.bounds.high):
            return [t for entry in held for t in self._moving(name, entry, self.bounds)]
        found = []
        for older, newer, bounds in self._changes_that_move(name):
            # One environment may be unable to run the other's version, so both are tried.
            for entry in [e for e in held if e in (older, newer)] if held else (newer, older):
                if transitions := self._moving(name, entry, bounds):
                    found += transitions
                    break
        if held and not found:
            return [t for entry in held for t in self._moving(name, entry, self._near(entry, name))]
        return found

    def _changes_that_move(self, name: str) -> list[tuple[Pinned, Pinned, Bounds]]:
        seen = [(entry, self._release(entry.tensorflow).signature) for entry in self.matrix.entries]
        changes = []
        for (older, before), (newer, after) in itertools.pairwise(s for s in seen if s[1]):
            low, high = self._pin(older, name), self._pin(newer, name)
            if before != after and low and high and low < high:
                low, high = max(low, self.bounds.low or low), min(high, self.bounds.high or high)
                changes.append((older, newer, Bounds(low, high)))
        return changes

    def _near(self, entry: Pinned, name: str) -> Bounds:
        """Return the range of the package's versions in this entry and its two neighbours."""
        at = self.matrix.entries.index(entry)
        around = self.matrix.entries[max(at - 1, 0) : at + 2]
        versions = list(filter(None, (self._pin(other, name) for other in around)))
        return Bounds(min(versions, default=None), max(versions, default=None))

    def _moving(self, name: str, entry: Pinned, bounds: Bounds) -> list[VersionChange]:
        base = self._locked(entry)

        def observe(version: Version) -> BuildResult:
            if version == self._pin(entry, name):
                return self._release(entry.tensorflow)
            requirement = f"{name}=={version}"
            build = functools.partial(derive.overridden, base, [requirement], self.say)
            return self._observe(f"{entry.name} with {requirement}", base.fingerprint, build)

        releases = {v: r for v, r in derive.releases_of(name).items() if not v.is_prerelease}
        if not releases:
            raise UsageError(f"The index has no package '{name}'. Check its name.")
        versions = [version for version in releases if version in bounds]
        return self._search(name, versions, observe, held=entry.name)

    def _release(self, version: Version) -> BuildResult:
        entry = self.matrix.nearest(version)
        entry = next((e for e in self.matrix.entries if e.tensorflow == version), entry)
        if entry.tensorflow != version:
            build = functools.partial(derive.outside_matrix, version, self.matrix, self.say)
            return self._observe(str(version), repr(entry), build)
        locked = self._locked(entry)
        recorded = self.recorded.get(self._in_profile(locked).name)
        if recorded and not self._is_confirming:
            return recorded
        return self._observe(str(version), locked.fingerprint, lambda: locked)

    def _observe(self, label: str, basis: str, build: Callable[[], Locked]) -> BuildResult:
        key = f"{label} {basis}"
        observation = self._observations.get(key) or self._saved(key)
        if observation is None:
            try:
                observation = self._observe_twice(self._in_profile(build()))
            except UnusableBuildError as error:
                lines = str(error).splitlines()
                observation = BuildResult(
                    None, " ".join(dict.fromkeys([lines[0], lines[-1].strip()]))
                )
            if not observation.is_transient:
                self._journal.put(key, observation)
        if key not in self._observations:
            self.say(f"{label}: {observation.outcome[:160]}")
        self._observations[key] = observation
        if observation.signature is None:
            self.skipped[label] = observation.outcome
        return observation

    def _observe_twice(self, environment: Locked) -> BuildResult:
        """Run the subject in two fresh interpreters, before the build is deleted."""
        if self.profile and not applies_to(self.profile, environment):
            return BuildResult(None, f"unsupported: {self.profile.condition}")
        afresh = replace(self.options, isolation="spawn", use_cache=False)
        with closing(Target(environment, replace(afresh, package=None), self.say)) as build:
            build.open()
            first = self.subject.observe(environment, afresh, self.say)
            second = (
                self.subject.observe(environment, afresh, self.say) if first.signature else first
            )
        if first.signature == second.signature:
            return first
        outcome = f"flaky: it gave {first.outcome[:80]}, and then {second.outcome[:80]}"
        return BuildResult(None, outcome, first.environment, is_transient=True)

    def _confirmed(
        self, observe: Callable[[Version], BuildResult], version: Version
    ) -> BuildResult:
        """Really run this version, since its recorded result may predate an edit of the case."""
        believed, self._is_confirming = observe(version), True
        try:
            seen = observe(version)
        finally:
            self._is_confirming = False
        if seen.signature != believed.signature:
            raise StaleRecordError
        return seen

    def _in_profile(self, environment: Locked) -> Locked:
        return replace(environment, profile=self.profile)

    def _saved(self, key: str) -> BuildResult | None:
        is_trusted = self.options.use_cache and self.options.package is None
        return self._journal.get(key, BuildResult) if is_trusted else None

    def _search(
        self,
        package: str,
        versions: Sequence[Version],
        observe: Callable[[Version], BuildResult],
        samples: int = 2,
        held: str | None = None,
    ) -> list[VersionChange]:
        found = []
        for low, high in Search(versions, lambda v: observe(v).signature).boundaries(samples):
            before, after = (self._confirmed(observe, versions[at]) for at in (low, high))
            assert before.environment and after.environment
            found.append(
                VersionChange(
                    package=package,
                    before=str(versions[low]),
                    after=str(versions[high]),
                    before_outcome=before.outcome,
                    after_outcome=after.outcome,
                    before_packages=before.environment.packages,
                    after_packages=after.environment.packages,
                    skipped=[str(version) for version in versions[low + 1 : high]],
                    held=held,
                )
            )
        return found

    def _locked(self, entry: Pinned) -> Locked:
        return as_locked(entry, self.project.locks, this_platform())

    def _pin(self, entry: Pinned, name: str) -> Version | None:
        version = by_library(pins(self._locked(entry).lock)).get(library_name(name))
        return Version(version) if version else None

    @functools.cached_property
    def _journal(self) -> Cache:
        return Cache("bisect", self.subject.identity, this_platform().name, repr(self.profile))
