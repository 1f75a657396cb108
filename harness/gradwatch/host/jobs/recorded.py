"""What the recorded sweeps say of one API, for `show` and `new`."""

from dataclasses import dataclass

from gradwatch.host.catalog.apis.table import Call
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.envs.selection import NIGHTLY, recorded_names
from gradwatch.host.errors import UsageError
from gradwatch.host.jobs.sweep import Apis
from gradwatch.host.project import Project, shipped_project
from gradwatch.host.results.sweep.items import Reproducible, items_of
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.host.results.sweep.store import known_releases, read_profiles
from gradwatch.shared.numeric.outcomes import loudness


@dataclass(frozen=True)
class RecordedApi:
    name: str
    calls: list[Call]
    documents: list[SweepDocument]
    profiles: list[SweepDocument]

    def finding(self) -> Reproducible:
        """The quietest fault of the newest release that has one, or else a missing gradient."""
        calls = {call.text: call for call in self.calls}
        found = [
            Reproducible(item, calls[text], result.calls[text], document.environment)
            for document in reversed(self.documents)
            if (result := document.apis.get(self.name))
            for item in sorted(items_of(self.name, result), key=lambda i: loudness(i.outcomes[0]))
            if (text := item.example.call) in calls
        ]
        if not found:
            raise UsageError(
                f"No finding is recorded for {self.name}. `gradwatch show {self.name}` says what "
                "was checked, and `gradwatch sweep --accept` records more."
            )
        return min(
            found, key=lambda f: (f.item.kind.is_unimplemented, f.environment.name == NIGHTLY)
        )


def recorded_api(
    project: Project, selector: str, tf: str | None, profile: str | None = None
) -> RecordedApi:
    apis, documents = Apis(project), known_releases(project)
    name = apis.select_one(selector)
    folders = dict.fromkeys([shipped_project().sweep_results, project.sweep_results])
    profiles = [document for folder in folders for document in read_profiles(folder)]
    if tf is not None:
        names = recorded_names(tf, load_matrix(project.matrix), [d.name for d in documents])
        documents = [document for document in documents if document.name in names]
    releases = {document.name for document in documents}
    profiles = [document for document in profiles if document.environment.release in releases]
    if profile is not None:
        documents, profiles = [d for d in profiles if d.environment.profile == profile], []
    return RecordedApi(name, apis.table[name], documents, profiles)
