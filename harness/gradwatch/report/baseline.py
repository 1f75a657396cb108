"""The Markdown reports that a project keeps beside its baseline."""

from pathlib import Path

from gradwatch.catalog.apis.table import read_reasons
from gradwatch.catalog.selection import select_cases
from gradwatch.project import Project
from gradwatch.report import sweep
from gradwatch.report.markdown import markdown_report
from gradwatch.results import store
from gradwatch.results.sweep import store as sweeps


def baseline_reports(project: Project) -> dict[Path, str]:
    """Two files, since GitHub renders no more than 500 KiB of one."""
    reports = {}
    if project.report and (documents := store.read_releases(project.results)):
        cases, folder = select_cases(project.cases), project.report.resolve().parent
        reports[project.report] = markdown_report(cases, documents, folder)
    if swept := sweeps.read_releases(project.sweep_results):
        text = sweep.markdown_report(swept, read_reasons(project.sweep))
        reports[project.sweep_results / "README.md"] = text
    return reports
