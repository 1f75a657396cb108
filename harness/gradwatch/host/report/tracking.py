"""What `track` recorded, as the body of a pull request."""

from gradwatch.host.report.text import count, markdown_code, markdown_text
from gradwatch.host.report.upgrade import as_markdown
from gradwatch.host.results.tracking import Tracked

# GitHub refuses a longer pull request body, which is also far below a job summary's 1 MiB.
SUMMARY_LIMIT = 65_000


def summary(tracked: Tracked) -> str:
    lines = [f"Recorded: {', '.join(tracked.recorded) or 'nothing'}.\n"]
    lines += [f"- Not recorded: {markdown_code(failure)}\n" for failure in tracked.failures]
    if tracked.reports_read:
        lines.append(f"- Read the state of {count(tracked.reports_read, 'upstream report')}.\n")
    for reason in map(markdown_text, tracked.unread_because):
        lines.append(f"- {reason}, so some upstream states keep their dates.\n")
    if tracked.pending:
        lines.append(f"- Not finished, and tried again next time: {', '.join(tracked.pending)}.\n")
    for name, ids in tracked.doubtful.items():
        lines += [f"- Needs a look on {name}: {markdown_code(case_id)}\n" for case_id in ids]
    for name, apis in tracked.unlisted.items():
        listed = ", ".join(map(markdown_code, apis))
        if listed:
            lines.append(f"- New in {name}, and not in the sweep's table: {listed}\n")
    for upgrade in tracked.upgrades:
        lines += [*as_markdown(upgrade), ""]
    return within_limit("\n".join(lines))


def within_limit(text: str) -> str:
    if len(text.encode()) <= SUMMARY_LIMIT:
        return text
    ending = "\n\nCut short; `gradwatch diff` prints the rest.\n"
    kept = text.encode()[: SUMMARY_LIMIT - len(ending)]
    return kept.rpartition(b"\n")[0].decode() + ending
