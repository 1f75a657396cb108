"""Read the state of the cases' upstream reports from GitHub."""

import datetime
import os
import re
from collections.abc import Sequence

import requests

from gradwatch.host.catalog.case import Case
from gradwatch.host.project import Project
from gradwatch.host.results.upstream import ReportState, read_states, write_states

_THREAD = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/#?].*)?")
_SECONDS = 10
_GONE = (404, 410, 451)


def refresh_states(project: Project, cases: Sequence[Case]) -> tuple[int, str | None]:
    """How many were read, and why not more. The stalest go first, since GitHub limits requests."""
    threads = {url: found for c in cases for url in c.upstream if (found := _THREAD.fullmatch(url))}
    known = read_states(project.upstream)
    states = {url: state for url, state in known.items() if url in threads}
    root = os.environ.get("GITHUB_API_URL", "https://api.github.com")
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    read, problem = 0, None
    with requests.Session() as session:
        session.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        for url in sorted(threads, key=lambda url: _freshness(known.get(url))):
            repository, number = threads[url].groups()
            try:
                reply = session.get(f"{root}/repos/{repository}/issues/{number}", timeout=_SECONDS)
                if reply.status_code not in _GONE:
                    reply.raise_for_status()
                    states[url], read = _state_in(reply.json()), read + 1
            except (OSError, ValueError, KeyError, TypeError) as error:
                status = getattr(getattr(error, "response", None), "status_code", None)
                problem = f"GitHub did not answer ({status or type(error).__name__})"
                break
    if read:
        write_states(project.upstream, states)
    return read, problem


def _freshness(state: ReportState | None) -> datetime.date:
    return state.read if state and state.source == "github" else datetime.date.min


def _state_in(thread: dict[str, object]) -> ReportState:
    state, request = thread["state"], thread.get("pull_request")
    if isinstance(request, dict) and request.get("merged_at"):
        return ReportState("merged", datetime.date.today())
    return ReportState("open" if state == "open" else "closed", datetime.date.today())
