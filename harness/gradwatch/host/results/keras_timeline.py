"""The records of a case that Keras alone decides, in the order of Keras's releases."""

from collections.abc import Hashable

from msgspec.structs import replace
from packaging.version import Version

from gradwatch.host.catalog.case import Case
from gradwatch.host.envs.profiles import LEGACY_KERAS
from gradwatch.host.packages import KERAS_NIGHTLY
from gradwatch.host.results.archive import Archive, verdict_of
from gradwatch.host.results.history import KERAS_PREFIX, split_nightly
from gradwatch.host.results.inference import NoState, PairGrid
from gradwatch.host.results.records import Document


def keras_timeline(case: Case, archive: Archive) -> list[Document]:
    """Return the releases before Keras 3, a record for each Keras 3, and any newer nightly.

    The list is empty unless the records show that Keras alone decides the verdict from 2.16 on.
    """

    def state(document: Document) -> Hashable:
        return verdict_of(document.cases.get(case.id))

    if not archive.pairs:
        return []
    records = archive.results.with_keras_3
    grid = PairGrid(records, state)
    if not grid.follows("keras"):
        return []
    # A verdict that no Keras 3 changes is Keras's only if it is another one with Keras 2.
    legacy = (doc for doc in archive.profiles if doc.environment.profile == LEGACY_KERAS)
    verdicts = {seen for seen in map(state, (*records, *legacy)) if not isinstance(seen, NoState)}
    if len(verdicts) < 2 and not any(text.startswith("keras>") for text in case.dependencies):
        return []
    found = (grid.record_of("keras", series) for series in keras_releases(archive))
    timeline = [as_keras(document) for document in found if document]
    releases, nightly = split_nightly(archive.documents)
    ahead = archive.results.select(lambda name: name.endswith(f"+{KERAS_NIGHTLY}"))
    newest = max([*timeline, *ahead, *filter(None, [nightly])], key=_keras_version)
    if newest.environment.version("keras").is_prerelease:
        timeline.append(replace(newest, environment=replace(newest.environment, name="nightly")))
    return [*(doc for doc in releases if not doc.environment.has_keras_3), *timeline]


def keras_releases(archive: Archive) -> list[str]:
    """Return the minor releases of Keras 3 that are recorded, the oldest first."""
    records = archive.results.with_keras_3
    return sorted({document.environment.series("keras") for document in records}, key=Version)


def as_keras(document: Document) -> Document:
    name = KERAS_PREFIX + document.environment.series("keras")
    return replace(document, environment=replace(document.environment, name=name))


def _keras_version(document: Document) -> Version:
    return document.environment.version("keras")
