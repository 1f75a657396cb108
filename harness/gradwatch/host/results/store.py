"""Results on disk: one file for each environment, the same bytes for the same results."""

import functools
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec.structs import replace

from gradwatch.host.catalog.case import Case
from gradwatch.host.envs.home import changing
from gradwatch.host.envs.platforms import PLATFORMS
from gradwatch.host.errors import UsageError
from gradwatch.host.files import DATA_LIMIT, read_text, write_atomically
from gradwatch.host.project import Project
from gradwatch.host.results.records import RESULTS_FORMAT, Document
from gradwatch.host.results.sweep.records import SweepDocument

Stored = TypeVar("Stored", Document, SweepDocument)
Decoded = TypeVar("Decoded")


class RecordSet(Generic[Stored]):
    """The results of cases, or the sweeps, in one folder. Each is read when it is first needed."""

    def __init__(
        self, names: Callable[[], Iterable[str]], read: Callable[[str], Stored | None]
    ) -> None:
        self._names = functools.cache(lambda: sorted({*names()}))
        self.get: Callable[[str], Stored | None] = functools.cache(read)

    @classmethod
    def of(cls, documents: Iterable[Stored]) -> "RecordSet[Stored]":
        by_name = {document.name: document for document in documents}
        return cls(by_name.keys, by_name.get)

    def select(self, is_wanted: Callable[[str], object] = bool) -> list[Stored]:
        """Return the records whose names pass `is_wanted`, from the oldest TensorFlow on."""
        return oldest_first(filter(None, map(self.get, filter(is_wanted, self._names()))))

    @functools.cached_property
    def releases(self) -> list[Stored]:
        return [document for document in self.select(is_release) if is_release(document.name)]

    @functools.cached_property
    def profiles(self) -> list[Stored]:
        """The releases as they were measured under each profile, on the baseline's platform."""
        found = self.select(lambda name: "+" in name and "==" not in name)
        with_profile = (doc for doc in found if doc.environment.profile)
        on_baseline = (doc for doc in with_profile if not doc.environment.platform)
        return [doc for doc in on_baseline if is_release(doc.environment.release)]

    @functools.cached_property
    def pairs(self) -> list[Stored]:
        """The releases as they were measured with another release of Keras 3."""
        found = self.select(re.compile(r"[^+]+\+keras==\d+\.\d+\.\d+").fullmatch)
        return [doc for doc in found if doc.environment.has_keras_3]

    @functools.cached_property
    def with_keras_3(self) -> list[Stored]:
        """The pairs, and the releases whose own pin is Keras 3. No nightly is among them."""
        found = [doc for doc in self.releases + self.pairs if doc.environment.has_keras_3]
        return oldest_first(doc for doc in found if not doc.environment.version().is_prerelease)


class _Header(msgspec.Struct):
    format: int
    apis: msgspec.Raw = msgspec.Raw()


def file_stem(name: str) -> str:
    return re.sub(r"[^\w.+=-]", "_", name)


def results_path(folder: Path, name: str) -> Path:
    return folder / f"{file_stem(name)}.json"


def read_document(path: Path) -> Document:
    return read_versioned(path, Document, RESULTS_FORMAT)


def read_versioned(path: Path, kind: type[Stored], newest: int) -> Stored:
    text = read_text(path, DATA_LIMIT)
    if (found := _decoded(text, _Header, path).format) > newest:
        raise UsageError(
            f"{path} has results format {found}, and this gradwatch reads format "
            f"{newest}. Upgrade gradwatch; the file was left as it is."
        )
    return _decoded(text, kind, path)


def is_sweep(path: Path) -> bool:
    """Say whether the file holds a sweep. One folder may hold both kinds of results."""
    return bool(_decoded(read_text(path, DATA_LIMIT), _Header, path).apis)


def _decoded(text: str, kind: type[Decoded], path: Path) -> Decoded:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a results file: {error}. Restore it, or delete it and record it again."
        ) from None


def results_in(folder: Path) -> RecordSet[Document]:
    def read(name: str) -> Document | None:
        path = results_path(folder, name)
        return read_document(path) if path.exists() and not is_sweep(path) else None

    return RecordSet(lambda: (path.stem for path in folder.glob("*.json")), read)


def read_baseline(folder: Path, name: str) -> Document | None:
    path = results_path(folder, name)
    return read_document(path) if path.exists() else None


def baselines_for(
    project: Project, names: Iterable[str], cases: Iterable[Case]
) -> dict[str, Document]:
    """A case from outside the project has no baseline, even if it shares an id with one inside."""
    own = [case.id for case in cases if case.path.is_relative_to(project.cases)]
    found = {name: baseline_on_any_platform(project.results, name) for name in names}
    return {
        name: replace(doc, cases={key: doc.cases[key] for key in own if key in doc.cases})
        for name, doc in found.items()
        if doc is not None
    }


def baseline_on_any_platform(folder: Path, name: str) -> Document | None:
    """Another platform uses the shared baseline, except for the cases accepted on that platform.

    In the same way `local+onednn` uses `local`, so that a change of name hides no changed result.
    """
    own, (plain, _, platform) = read_baseline(folder, name), name.rpartition("+")
    if is_local(name) and plain:
        shared = read_baseline(folder, "local")
    else:
        shared = read_baseline(folder, plain) if platform in PLATFORMS else None
    return replace(own, cases=shared.cases | own.cases) if own and shared else own or shared


def is_release(name: str) -> bool:
    """Say whether this names a plain release, and not a run with --with, --python or a profile."""
    return "+" not in name and name != "local"


def is_local(name: str) -> bool:
    """Say whether this names a run with --python, whose packages may have changed since."""
    return bool(re.fullmatch(r"local(-\d+)?(\+.*)?", name))


def oldest_first(documents: Iterable[Stored]) -> list[Stored]:
    return sorted(
        documents, key=lambda d: (d.environment.version(), d.environment.version("keras"), d.name)
    )


def encode(document: Document) -> bytes:
    cases = {
        case_id: replace(result, cached=False)
        for case_id, result in sorted(document.cases.items())
        if result.verdict != "error"
    }
    return msgspec.json.format(msgspec.json.encode(replace(document, cases=cases))) + b"\n"


def write_document(folder: Path, document: Document) -> None:
    path = results_path(folder, document.name)
    if path.exists():
        read_document(path)
    write_atomically(path, encode(document))


def add_to_output(folder: Path, run: Document) -> None:
    """Write a run's results, and keep the other cases that earlier runs wrote to this folder."""
    with changing(results_path(folder, run.name)):
        earlier = read_baseline(folder, run.name) or run
        kept = {key: result for key, result in earlier.cases.items() if key not in run.cases}
        if kept and earlier.environment != run.environment:
            raise UsageError(
                f"{results_path(folder, run.name)} holds other cases, measured with other "
                "packages. Delete it, or choose another --output."
            )
        write_document(folder, replace(run, cases=kept | run.cases))


def accept(folder: Path, run: Document, catalogue: Collection[str], *, forget: bool) -> None:
    """Lay what was run over the baseline. `forget` drops results whose case file is gone."""
    with changing(results_path(folder, run.name)):
        baseline = read_baseline(folder, run.name)
        measured = {key: result for key, result in run.cases.items() if result.verdict != "error"}
        kept = {} if baseline is None else baseline.cases
        if baseline is not None and baseline.environment != run.environment:
            # Results that were measured with other packages must not be kept under these.
            if stale := [key for key in kept if key in catalogue and key not in measured]:
                raise UsageError(
                    f"The packages of {run.name} changed since its baseline was recorded, and "
                    f"{len(stale)} of its cases were not run. Run all the cases with --accept."
                )
            forget = True
        if forget:
            kept = {key: result for key, result in kept.items() if key in catalogue}
        write_document(folder, replace(run, cases={**kept, **measured}))
