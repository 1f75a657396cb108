"""The README and the tutorial are run as a reader would run them, and their outputs are compared.

A code block whose first line is `# NAME` is saved as that file. In a `console` block, each `$` line
is run, and must print what follows it, where `...` stands for any text. It must exit with 0, or as
its comment says.

After a change of wording, run `UPDATE_DOCS=1 pytest tests/test_manual.py`. That replaces each
output that no longer matches. Read the diff, and shorten long outputs with `...` again.
"""

import difflib
import doctest
import os
import re
import shlex

import pytest

from support import ROOT

BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```$")
COMMAND = re.compile(r"(?m)^(\$ gradwatch (.*?)(?:  # exits with (\d))?\n)((?:(?!\$ ).*\n)*)")


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_the_commands_print_what_the_page_shows(name, team):
    page, stale = ROOT / name, {}
    text = page.read_text(encoding="utf-8")
    # The reader starts in an empty folder.
    (team.root / "pyproject.toml").unlink()
    commands = 0
    for language, block in BLOCK.findall(text):
        if file := re.match(r"# (\S+\.\w+)\n", block):
            team.write(file[1], block)
        elif language == "console":
            for line, arguments, status, shown in COMMAND.findall(block):
                commands += 1
                output = team(*shlex.split(arguments), status=int(status or 0)).stdout
                printed = output.strip("\n") + "\n"
                if not doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS):
                    stale[line + shown] = line + printed
    assert commands == text.count("\n$ ") > 0
    updated = text
    for old, new in stale.items():
        updated = updated.replace(old, new)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(updated, encoding="utf-8")
    elif stale:
        difference = difflib.unified_diff(text.splitlines(), updated.splitlines(), lineterm="")
        pytest.fail("\n".join([*difference, "", __doc__]), pytrace=False)
