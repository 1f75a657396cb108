"""`show` and `new`: what is recorded of one case or one API."""

from dataclasses import dataclass

from gradwatch.host.catalog.apis.table import Call
from gradwatch.host.catalog.case import Case
from gradwatch.host.envs.matrix import Pinned, load_matrix
from gradwatch.host.envs.selection import NIGHTLY, choice_names, parse_choices, recorded_names
from gradwatch.host.errors import UsageError
from gradwatch.host.project import Project
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.case_history import CaseHistory
from gradwatch.host.results.records import CaseResult
from gradwatch.host.results.store import RecordSet
from gradwatch.host.results.sweep.items import Reproducible, items_of
from gradwatch.host.results.sweep.records import SweepDocument
from gradwatch.shared.numeric.outcomes import loudness


@dataclass(frozen=True)
class RecordedCase:
    """`chosen` has the result on each environment that --tf names, or None if it has none."""

    history: CaseHistory
    chosen: dict[str, CaseResult | None]


def recorded_case(
    project: Project, case: Case, tf: str | None, profile: str | None
) -> RecordedCase:
    is_recorded = case.path.is_relative_to(project.cases)
    archive = Archive.of(project).under(profile) if is_recorded else Archive(RecordSet.of(()))
    results = {doc.environment.release: doc.cases.get(case.id) for doc in archive.documents}
    names = choice_names(tf, load_matrix(project.matrix)) if tf else []
    suffix = f" with {profile}" if profile else ""
    return RecordedCase(CaseHistory(case, archive), {n + suffix: results.get(n) for n in names})


def is_tensorflow_1(project: Project, tf: str | None) -> bool:
    if tf is None:
        return False
    choice, *others = parse_choices(tf, load_matrix(project.matrix))
    if others:
        raise UsageError("--script writes for one release. Name a single one with --tf.")
    return str(choice.tensorflow if isinstance(choice, Pinned) else choice).startswith("1.")


@dataclass(frozen=True)
class RecordedApi:
    name: str
    calls: list[Call]
    documents: list[SweepDocument]
    profiles: list[SweepDocument]

    def finding(self) -> Reproducible:
        """Return the most silent fault of the newest faulty release, or a missing gradient."""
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
    # Imported here, since it needs NumPy, which showing a case does not.
    from gradwatch.host.jobs.sweep import Apis

    apis, archive = Apis(project), Archive.of(project)
    name, documents = apis.select_one(selector), archive.swept_releases
    profiles = [document for layer in archive.layers for document in layer.sweeps.profiles]
    if tf is not None:
        names = recorded_names(tf, load_matrix(project.matrix), [d.name for d in documents])
        documents = [document for document in documents if document.name in names]
    releases = {document.name for document in documents}
    profiles = [document for document in profiles if document.environment.release in releases]
    if profile is not None:
        documents, profiles = [d for d in profiles if d.environment.profile == profile], []
    return RecordedApi(name, apis.table[name], documents, profiles)
