"""All that a project has recorded, and which of those records serves an environment."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.packages import MODULES
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results.records import CaseResult, Document, EnvironmentInfo
from gradwatch.host.results.store import RecordSet, oldest_first, results_in
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.results.sweep.store import overlaid, sweeps_in
from gradwatch.host.results.upstream import ReportState, read_states


@dataclasses.dataclass
class Archive:
    """A project's results, sweeps and upstream states.

    Attributes:
        shipped: For a team's project, the shipped archive, whose sweeps lie under the team's.
        shown: The results to report, if they are not the releases in the default profile.
        shown_sweeps: The same for the sweeps.
    """

    results: RecordSet[Document]
    sweeps: RecordSet[SweepDocument] = dataclasses.field(default_factory=lambda: RecordSet.of(()))
    read_states: Callable[[], Mapping[str, ReportState]] = dict
    read_cases: Callable[[], Sequence[Case]] = tuple
    shipped: "Archive | None" = None
    shown: Sequence[Document] | None = None
    shown_sweeps: Sequence[SweepDocument] | None = None

    @classmethod
    def of(cls, project: Project) -> "Archive":
        shipped = shipped_project()
        return cls(
            results_in(project.results),
            sweeps_in(project.sweep_results),
            lambda: read_states(project.upstream),
            lambda: select_cases(project.cases),
            None if project.sweep_results == shipped.sweep_results else cls.of(shipped),
        )

    @cached_property
    def cases(self) -> Sequence[Case]:
        return self.read_cases()

    @cached_property
    def states(self) -> Mapping[str, ReportState]:
        return self.read_states()

    @property
    def documents(self) -> Sequence[Document]:
        """The results that a history is made from, the oldest first."""
        return self.results.releases if self.shown is None else self.shown

    @property
    def profiles(self) -> Sequence[Document]:
        return self.results.profiles if self.shown is None else ()

    @property
    def swept(self) -> Sequence[SweepDocument]:
        return self.sweeps.releases if self.shown_sweeps is None else self.shown_sweeps

    @property
    def swept_profiles(self) -> Sequence[SweepDocument]:
        return self.sweeps.profiles if self.shown_sweeps is None else ()

    @property
    def layers(self) -> list["Archive"]:
        """The shipped archive and then this one, so that a team's own records win."""
        return [self.shipped, self] if self.shipped else [self]

    def under(self, profile: str | None) -> "Archive":
        """Return the archive with that profile's results in place of the default ones."""
        if profile is None:
            return self
        shown = [doc for doc in self.profiles if doc.environment.profile == profile]
        return dataclasses.replace(self, shown=shown)

    def sweep_beside(self, document: Document) -> SweepDocument | None:
        """Return the sweep of a document's environment, or else that of its plain release."""
        return self.sweeps.get(document.name) or self.sweeps.get(document.environment.release)

    @cached_property
    def swept_releases(self) -> list[SweepDocument]:
        """The project's own sweeps, laid over the shipped ones that have the same libraries."""
        found: dict[str, SweepDocument] = {}
        for own in (document for layer in self.layers for document in layer.sweeps.releases):
            found[own.name] = overlaid(_if_alike(found.get(own.name), own.environment), own)
        return oldest_first(found.values())

    def cases_for(self, info: EnvironmentInfo) -> dict[str, CaseResult]:
        """Return the results of the cases that serve an environment."""
        names = (f"{info.series()}+{info.profile}", info.release, info.series())
        return next((doc.cases for doc in map(self.results.get, names) if doc), {})

    def sweep_for(self, info: EnvironmentInfo) -> SweepDocument | None:
        """Return the sweep that serves an environment: its own, over any with its libraries."""
        own = self.sweeps.get(info.name)
        if own and not self.shipped and own.name == own.environment.release:
            return own
        names = [info.series(), info.release]
        if info.profile:
            names += [f"{name}+{info.profile}" for name in names]
        found = None
        for layer in self.layers:
            for name in dict.fromkeys(names):
                if alike := _if_alike(layer.sweeps.get(name), info):
                    found = overlaid(found, alike)
        return overlaid(found, own) if own else found


def _if_alike(document: SweepDocument | None, other: EnvironmentInfo) -> SweepDocument | None:
    own = document.environment.packages if document else {}
    return document if all(own.get(name) == other.packages.get(name) for name in MODULES) else None
