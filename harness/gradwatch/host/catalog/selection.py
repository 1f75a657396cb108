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
    first, *others = select_cases(folder, [selector])
    if others:
        raise UsageError(f"'{selector}' names several cases. Choose one, such as {first.id}.")
    return first


def case_files(folder: Path) -> dict[str, Path]:
    """Return each case file by its id. Links to folders are followed, unless they form a loop."""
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


def located(path: Path, folder: Path) -> Path:
    """Return the real path, except that a case linked into `folder` keeps its path in `folder`."""
    given = Path(os.path.abspath(os.path.expanduser(path)))
    for parent in given.parents:
        if parent.resolve() == folder:
            return folder / given.relative_to(parent)
    return given.resolve()


def is_case_name(relative: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in relative.parts)
    return relative.suffix == ".py" and not hidden and relative.name != "conftest.py"


def id_of(path: Path, folder: Path, fallback: Path) -> str:
    """Return a case's id: its path under `folder`, the nearest `cases` folder, or `fallback`."""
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
    by_name = [case_id for case_id in known if case_id.rpartition("/")[2] == name]
    choices = [*known, *{case_id.rpartition("/")[0] for case_id in known}]
    hint = f" Did you mean '{by_name[0]}'?" if by_name else did_you_mean(name, choices)
    raise UsageError(f"No case, family or path is named '{selector}'.{hint} See `gradwatch list`.")


def is_api_name(selector: str, folder: Path) -> bool:
    """Say whether this is a dotted name that is neither a case's id nor a path."""
    is_dotted = "." in selector and "/" not in selector and not selector.endswith(".py")
    return is_dotted and selector not in case_files(folder) and not Path(selector).exists()
