"""`report`: choose the results that a report is made from."""

import dataclasses
from pathlib import Path

from gradwatch.host.errors import UsageError
from gradwatch.host.project import Project
from gradwatch.host.results.archive import Archive
from gradwatch.host.results.store import results_in
from gradwatch.host.results.sweep.store import sweeps_in


def archive_to_report(project: Project, folder: Path | None, *, needs_cases: bool) -> Archive:
    """Return the project's baseline, or all the results in `folder` with the cases they cover."""
    archive = baseline = Archive.of(project)
    if folder:
        documents = results_in(folder).select()
        measured = {case_id for document in documents for case_id in document.cases}
        archive = dataclasses.replace(
            baseline,
            shown=documents,
            shown_sweeps=sweeps_in(folder).select(),
            read_cases=lambda: [case for case in baseline.cases if case.id in measured],
        )
    if not archive.documents and (needs_cases or not archive.swept):
        raise UsageError(
            f"There are no results in {folder or project.results}. "
            "Make some with `gradwatch run --accept` or `gradwatch run --output DIR`."
        )
    return archive
