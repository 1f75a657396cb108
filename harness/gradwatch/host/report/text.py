"""Keep text from cases and error messages from acting as markup or as terminal commands."""

import re
from urllib.parse import quote

# Controls, direction overrides, and what XML and UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_CODE_SPAN = re.compile(r"`([^`\n]+)`")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 3].rstrip() + "..."


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def web_address(url: str) -> str | None:
    """The address if it is safe to link to."""
    is_web = re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE)
    return quote(url, safe=":/?#&=%+@,;~") if is_web else None


def link_label(url: str) -> str:
    thread = re.fullmatch(r"https://github\.com/[^/]+/([^/]+)/(?:issues|pull)/(\d+)", url)
    return f"{thread[1]}#{thread[2]}" if thread else re.sub(r"^https?://(www\.)?", "", url)


def split_code_spans(text: str) -> list[str]:
    """Prose at the even positions, and what stood between backticks at the odd ones."""
    return _CODE_SPAN.split(text)


def markdown_text(text: str) -> str:
    """One line that is safe in a table cell. Code in backticks stays code."""
    parts = split_code_spans(" ".join(text.split()))
    line = "".join(markdown_code(p) if i % 2 else _escaped(p) for i, p in enumerate(parts))
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+=]))", r"\1\\", line)


def markdown_code(text: str) -> str:
    line = printable(" ".join(text.split()))
    if re.search(r"[`|<>]", line):
        return f"<code>{_escaped(line)}</code>"
    return f"`{line}`" if line else ""


def markdown_link(url: str) -> str:
    address = web_address(url)
    return f"[{_escaped(link_label(url))}]({address})" if address else markdown_code(url)


def _escaped(text: str) -> str:
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&#124;", "@": "&#64;"}
    escaped = re.sub(r"[\\`*\[\]~$]|^#|(?<!\w)_+|_+(?!\w)", _backslashed, printable(text))
    return re.sub(r"[&<>|@]", lambda match: entities[match[0]], escaped)


def _backslashed(match: re.Match[str]) -> str:
    return "".join(f"\\{character}" for character in match[0])
