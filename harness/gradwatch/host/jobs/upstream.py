"""Read the state of the cases' upstream reports from GitHub."""

import datetime
import os
import re
from collections.abc import Mapping, Sequence

import requests

from gradwatch.host.catalog.case import Case
from gradwatch.host.project import Project
from gradwatch.host.results.upstream import ReportState, read_states, write_states

_THREAD = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/#?].*)?")
_SECONDS = 10
_GONE = (404, 410)


def refresh_states(project: Project, cases: Sequence[Case]) -> tuple[int, list[str]]:
    """Read the reports, the stalest first. Return how many were read, and why others were not."""
    threads = {url: found for c in cases for url in c.upstream if (found := _THREAD.fullmatch(url))}
    known = read_states(project.upstream)
    states = {url: state for url, state in known.items() if url in threads}
    root, headers = api_settings(os.environ)
    read, problems = 0, dict[str, str]()
    with requests.Session() as session:
        session.headers.update(headers)
        for url in sorted(threads, key=lambda url: _freshness(known.get(url))):
            repository, number = threads[url].groups()
            if repository in problems:
                continue
            try:
                reply = session.get(f"{root}/repos/{repository}/issues/{number}", timeout=_SECONDS)
                if _refuses_everything(reply):
                    problems[""] = f"GitHub did not answer ({reply.status_code})"
                    break
                if reply.ok or reply.status_code in _GONE:
                    states[url], read = _state_in(reply), read + 1
                else:
                    status = reply.status_code
                    problems[repository] = f"GitHub did not answer ({status}) for {repository}"
            except (OSError, ValueError, KeyError, TypeError) as error:
                problems[""] = f"GitHub did not answer ({type(error).__name__})"
                break
    if read:
        write_states(project.upstream, states)
    return read, list(problems.values())


def api_settings(variables: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return the address of the API and the headers for it.

    The links name github.com, so the API and the token of an Enterprise server are of no use.
    """
    if variables.get("GITHUB_SERVER_URL", "https://github.com") != "https://github.com":
        variables = {}
    token = variables.get("GITHUB_TOKEN") or variables.get("GH_TOKEN")
    root = variables.get("GITHUB_API_URL", "https://api.github.com")
    return root, {"Authorization": f"Bearer {token}"} if token else {}


def _refuses_everything(reply: requests.Response) -> bool:
    """Tell a rate limit or a bad token from the 403 of one organisation's IP allow list."""
    is_limited = reply.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in reply.headers
    is_limited = is_limited or "rate limit" in reply.text.lower()
    return reply.status_code in (401, 429) or (reply.status_code == 403 and is_limited)


def _freshness(state: ReportState | None) -> datetime.date:
    return state.read if state and state.source == "github" else datetime.date.min


def _state_in(reply: requests.Response) -> ReportState:
    today = datetime.date.today()
    if reply.status_code in _GONE:
        return ReportState("deleted", today)
    thread = reply.json()
    if thread["state"] == "open":
        return ReportState("open", today)
    if isinstance(request := thread.get("pull_request"), dict):
        is_merged = request.get("merged_at")
        return (
            ReportState("merged", today)
            if is_merged
            else ReportState("closed", today, reason="not_merged")
        )
    if thread.get("state_reason") in ("not_planned", "duplicate"):
        return ReportState("closed", today, reason=thread["state_reason"])
    return ReportState("closed", today)
