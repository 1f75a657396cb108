"""docs/glossary.md is made from the site's glossary."""

import os

from gradwatch.host.report.site import glossary
from gradwatch.shared.numeric.outcomes import OUTCOMES, UNIMPLEMENTED
from gradwatch.shared.numeric.sweep_grid import MODES
from support import ROOT

PAGE = ROOT / "docs" / "glossary.md"
UPDATE = "UPDATE_DOCS=1 pytest tests/unit/test_glossary.py"


def test_the_manuals_glossary_is_current():
    lines = ["# Glossary\n", f"<!-- Edit report/site/glossary.py, then run: {UPDATE} -->"]
    for _, heading, introduction, meanings in glossary.SECTIONS:
        lines.append(f"\n## {heading}\n\n{introduction}\n\n| Word | Meaning |\n|---|---|")
        lines += [f"| `{word}` | {meaning} |" for word, meaning in meanings.items()]
    text = "\n".join(lines) + "\n"
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(text, encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == text, f"Run: {UPDATE}"


def test_every_outcome_and_mode_is_explained():
    assert {*glossary.OUTCOMES} == {*OUTCOMES, UNIMPLEMENTED}
    # An API's page pairs these with its marks by position.
    assert tuple(glossary.MODES) == MODES
