"""The static site, made from the cases and the recorded results alone."""

import json
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

import msgspec

from gradwatch.catalog.case import Case
from gradwatch.errors import UsageError
from gradwatch.report.site import data
from gradwatch.report.site.model import Site
from gradwatch.report.site.templating import case_page, environment, release_page
from gradwatch.results.records import Document

_OUR_MARK = b'<meta name="generator" content="gradwatch">'


def write_site(folder: Path, cases: Sequence[Case], documents: Sequence[Document]) -> None:
    index = folder / "index.html"
    if index.exists() and _OUR_MARK not in index.read_bytes():
        raise UsageError(f"{index} belongs to another site. Choose another folder.")
    for name, content in _files(Site(cases, documents)):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8", newline="\n")


def _files(site: Site) -> Iterator[tuple[str, str]]:
    templates = environment()

    def page(path: str, template: str, **context: object) -> tuple[str, str]:
        root = "../" * path.count("/")
        return path, templates.get_template(template).render(site=site, root=root, **context)

    for name in ("index", "overview", "releases", "upgrade"):
        yield page(f"{name}.html", f"{name}.html", section=name)
    for entry in site.entries:
        yield page(case_page(entry.case.id), "case.html", entry=entry)
    for release in site.releases:
        yield page(release_page(release.name), "release.html", release=release, section="releases")
    for asset in resources.files(__name__).joinpath("static").iterdir():
        yield asset.name, asset.read_text(encoding="utf-8")
    # A script, because a page opened from a file may not fetch.
    yield "upgrade-data.js", f"const UPGRADES = {json.dumps(data.upgrade_table(site))};\n"
    yield "data.json", msgspec.json.encode(data.published(site)).decode()
    yield "schema.json", json.dumps(data.schema(), indent=2) + "\n"
