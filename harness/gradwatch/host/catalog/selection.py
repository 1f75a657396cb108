"""Find cases by id, by family or by path."""

import os
from collections.abc import Sequence
from pathlib import Path

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.reader import read_case
from gradwatch.host.errors import UsageError, did_you_mean


def select_cases(folder: Path, selectors: Sequence[str] = ()) -> list[Case]:
    """The cases that the selectors name, or all in `folder`, ordered by id."""
    known = case_files(folder)
    chosen = {} if selectors else known
    for selector in selectors:
        for case_id, path in _matching(selector, folder, known).items():
            if chosen.setdefault(case_id, path) != path:
                raise UsageError(
                    f"{chosen[case_id]} and {path} have the same id, '{case_id}'. "
                    "Rename one, or run them apart."
                )
    if not chosen:
        raise UsageError(f"There is no case in {folder}. Write one: gradwatch new FAMILY/NAME")
    return [read_case(path, case_id) for case_id, path in sorted(chosen.items())]


def select_case(folder: Path, selector: str) -> Case:
    """A former id gives the case that it was merged into."""
    first, *others = select_cases(folder, [selector])
    if first.id in first.aliases:
        return read_case(first.path, _id_under(folder, first.path))
    if others:
        raise UsageError(f"'{selector}' names several cases. Choose one, such as {first.id}.")
    return first


def case_files(folder: Path) -> dict[str, Path]:
    """Links to folders are followed, but never back into one that they are in."""
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = {os.path.realpath(each) for each in (Path(parent), *Path(parent).parents)}
        folders[:] = [
            name
            for name in folders
            if name[0] not in "._" and os.path.realpath(os.path.join(parent, name)) not in above
        ]
        paths = (Path(parent, name) for name in names if is_case_name(Path(name)))
        found |= {_id_under(folder, path): path for path in paths}
    return found


def merged_ids(folder: Path) -> dict[str, Path]:
    """The file that each former id was merged into."""
    paths = (path for path in case_files(folder).values() if b"aliases" in path.read_bytes())
    return {alias: path for path in paths for alias in read_case(path, "").aliases}


def located(path: Path, folder: Path) -> Path:
    """The real path, or the one through `folder` for a case that is linked into it."""
    given = Path(os.path.abspath(os.path.expanduser(path)))
    for parent in given.parents:
        if parent.resolve() == folder:
            return folder / given.relative_to(parent)
    return given.resolve()


def is_case_name(relative: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in relative.parts)
    return relative.suffix == ".py" and not hidden and relative.name != "conftest.py"


def id_of(path: Path, folder: Path, fallback: Path) -> str:
    """The path under the project's cases folder, the nearest one named so, or `fallback`."""
    roots = [folder, *(parent for parent in path.parents if parent.name == "cases"), fallback]
    return _id_under(next(root for root in roots if path.is_relative_to(root)), path)


def _id_under(root: Path, path: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def _matching(selector: str, folder: Path, known: dict[str, Path]) -> dict[str, Path]:
    name = selector.rstrip("/")
    if found := {i: path for i, path in known.items() if i == name or i.startswith(f"{name}/")}:
        return found
    path = located(Path(selector), folder)
    if path.is_file():
        return {id_of(path, folder, path.parent): path}
    if path.is_dir():
        if found := {id_of(file, folder, path): file for file in case_files(path).values()}:
            return found
        raise UsageError(f"There is no case in {path}. Name a folder that holds .py files.")
    if merged := merged_ids(folder).get(name):
        return {name: merged}
    by_name = [case_id for case_id in known if case_id.rpartition("/")[2] == name]
    choices = [*known, *{case_id.rpartition("/")[0] for case_id in known}]
    hint = f" Did you mean '{by_name[0]}'?" if by_name else did_you_mean(name, choices)
    raise UsageError(f"No case, family or path is named '{selector}'.{hint} See `gradwatch list`.")


def is_api_name(selector: str, folder: Path) -> bool:
    """A dotted name that is no case's id and no path."""
    is_dotted = "." in selector and "/" not in selector and not selector.endswith(".py")
    return is_dotted and selector not in case_files(folder) and not Path(selector).exists()
