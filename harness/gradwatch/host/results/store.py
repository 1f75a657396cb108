"""Results on disk: one file for each environment, the same bytes for the same results."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import id_of
from gradwatch.host.envs.platforms import PLATFORMS
from gradwatch.host.errors import UsageError
from gradwatch.host.files import DATA_LIMIT, read_text, write_atomically
from gradwatch.host.project import Project
from gradwatch.host.results.records import RESULTS_FORMAT, Document, EnvironmentInfo
from gradwatch.host.results.sweep.records import SweepDocument

Stored = TypeVar("Stored", Document, SweepDocument)


class _AnyFormat(msgspec.Struct):
    format: int


def file_stem(name: str) -> str:
    return re.sub(r"[^\w.+=-]", "_", name)


def results_path(folder: Path, name: str) -> Path:
    return folder / f"{file_stem(name)}.json"


def read_document(path: Path) -> Document:
    return read_versioned(path, Document, RESULTS_FORMAT)


def read_versioned(path: Path, kind: type[Stored], newest: int) -> Stored:
    text = read_text(path, DATA_LIMIT)
    try:
        found = msgspec.json.decode(text, type=_AnyFormat).format
        if found > newest:
            raise UsageError(
                f"{path} has results format {found}, and this gradwatch reads format "
                f"{newest}. Upgrade gradwatch; the file was left as it is."
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a results file: {error}. Restore it, or delete it and record it again."
        ) from None


def is_sweep(path: Path) -> bool:
    return bool(re.search(r'"apis":\s*\{', read_text(path, DATA_LIMIT).partition('"cases":')[0]))


def read_baseline(folder: Path, name: str) -> Document | None:
    path = results_path(folder, name)
    return read_document(path) if path.exists() else None


def baselines_for(
    project: Project, names: Iterable[str], cases: Iterable[Case]
) -> dict[str, Document]:
    """A case from outside the project has no baseline, even if it shares an id with one inside."""
    own = [case for case in cases if case.path.is_relative_to(project.cases)]
    # Asked for by a former id, a case is recorded under its present one.
    keys = {case.id: id_of(case.path, project.cases, project.cases) for case in own}
    found = {name: baseline_on_any_platform(project.results, name) for name in names}
    return {
        name: replace(doc, cases={i: doc.cases[key] for i, key in keys.items() if key in doc.cases})
        for name, doc in found.items()
        if doc is not None
    }


def baseline_on_any_platform(folder: Path, name: str) -> Document | None:
    """Another platform is held to the baseline, but for what was accepted on that platform."""
    own, (plain, _, platform) = read_baseline(folder, name), name.rpartition("+")
    shared = read_baseline(folder, plain) if platform in PLATFORMS else None
    return replace(own, cases=shared.cases | own.cases) if own and shared else own or shared


def read_folder(folder: Path) -> list[Document]:
    return oldest_first(read_document(path) for path in folder.glob("*.json") if not is_sweep(path))


def read_releases(folder: Path) -> list[Document]:
    paths = (path for path in folder.glob("*.json") if "+" not in path.stem and not is_sweep(path))
    return [
        document
        for document in oldest_first(map(read_document, paths))
        if is_release(document.name)
    ]


def read_profiles(folder: Path) -> list[Document]:
    """The releases as they were measured under each profile."""
    paths = (path for path in folder.glob("*+*.json") if not is_sweep(path))
    return [
        doc for doc in oldest_first(map(read_document, paths)) if is_in_profile(doc.environment)
    ]


def is_in_profile(info: EnvironmentInfo) -> bool:
    return bool(info.profile) and not info.platform and is_release(info.release)


def is_release(name: str) -> bool:
    """Runs made with --with or --python would distort a release's history."""
    return "+" not in name and name != "local"


def oldest_first(documents: Iterable[Stored]) -> list[Stored]:
    return sorted(documents, key=lambda doc: (_tensorflow_version(doc), doc.name))


def _tensorflow_version(document: Document | SweepDocument) -> Version:
    try:
        return Version(document.environment.packages.get("tensorflow", "0"))
    except InvalidVersion:
        return Version("0")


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
    """Earlier runs into the same folder keep their cases."""
    from gradwatch.host.envs.home import changing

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
    from gradwatch.host.envs.home import changing

    with changing(results_path(folder, run.name)):
        baseline = read_baseline(folder, run.name)
        measured = {key: result for key, result in run.cases.items() if result.verdict != "error"}
        kept = {} if baseline is None else baseline.cases
        if baseline is not None and baseline.environment != run.environment:
            # Results measured beside other packages must not pass for results on these.
            if stale := [key for key in kept if key in catalogue and key not in measured]:
                raise UsageError(
                    f"The packages of {run.name} changed since its baseline was recorded, and "
                    f"{len(stale)} of its cases were not run. Run all the cases with --accept."
                )
            forget = True
        if forget:
            kept = {key: result for key, result in kept.items() if key in catalogue}
        write_document(folder, replace(run, cases={**kept, **measured}))
