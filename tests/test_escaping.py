"""Text from cases and errors stays text. The site has its own test of this."""

import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

OUR_TAGS = {"h1", "h2", "h3", "p", "ul", "li", "a", "code", "strong"}
TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}


def assert_is_plain_when_rendered(markdown):
    renderer = MarkdownIt("commonmark").enable("table")
    renderer.validateLink = lambda url: True
    html = renderer.render(markdown)
    assert set(re.findall(r"<(\w+)", html)) <= OUR_TAGS | TABLE_TAGS
    assert 'href="javascript' not in html
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in html
    return html


def test_markdown(hostile):
    hostile("report")
    html = assert_is_plain_when_rendered((hostile.root / "reports" / "README.md").read_text())
    assert re.search(r"<td>.*a(\||&#124;)b.*\]\]&gt;.*</td>", html), "a pipe split the cell"
    assert_is_plain_when_rendered(hostile("diff", "1.10", "2.2", "--markdown", status=1).stdout)


def test_junit(hostile):
    skipped = ElementTree.parse(hostile.root / "junit.xml").find(".//skipped")
    assert "<script>alert(1)</script>" in skipped.text and skipped.text.endswith("]]>")


@pytest.mark.parametrize(
    "command", ["list", "show odd/text", "search script alert", "run -v --tf 2.2", "diff 2.2 1.10"]
)
def test_terminal(hostile, command):
    printed = hostile(*command.split()).stdout
    assert r"[bold]*g* &amp; \x1b]0;title\x07\x08\u202e" in printed
    assert printed.replace("\n", "").isprintable()
