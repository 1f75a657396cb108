"""The Markdown reports that a project keeps beside its baseline."""

from collections.abc import Mapping
from pathlib import Path

from gradwatch.host.catalog.apis.table import read_reasons
from gradwatch.host.files import write_atomically
from gradwatch.host.project import Project
from gradwatch.host.report import sweep
from gradwatch.host.report.markdown import OUR_MARK, markdown_pages, part_path
from gradwatch.host.results.story import records_of
from gradwatch.host.results.sweep import store as sweeps


def baseline_reports(project: Project) -> dict[Path, str]:
    reports, records = {}, records_of(project)
    if project.report and records.documents:
        reports = markdown_pages(records.cases, records, project.report)
    if swept := sweeps.read_releases(project.sweep_results):
        profiles = sweeps.read_profiles(project.sweep_results)
        text = sweep.markdown_report(swept, read_reasons(project.sweep), profiles)
        reports[project.sweep_results / "README.md"] = text
    return reports


def write_reports(project: Project, reports: Mapping[Path, str]) -> None:
    for path, text in reports.items():
        write_atomically(path, text)
    if project.report is not None and project.report in reports:
        # The parts of a report that was longer.
        for part in project.report.parent.glob(part_path(project.report, "[0-9]*").name):
            if part not in reports and OUR_MARK.encode() in part.read_bytes():
                part.unlink()
