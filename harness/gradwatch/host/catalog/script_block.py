"""The PEP 723 block at the top of a case or a script."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gradwatch.host.errors import UsageError
from gradwatch.host.packages import library_of, misspelt_library
from gradwatch.host.tomltext import TomlText

_OPENING = re.compile(r"#[ \t]*/// script[ \t]*")
# A block goes on over any comment that does not open another block.
_IN_BLOCK = re.compile(r"#(?![ \t]*/// [\w-]+\s*$)")


class ScriptBlock(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    tool: dict[str, object] = {}

    @property
    def python_requirements(self) -> tuple[str, ...]:
        return (f"python{self.requires_python}",) if self.requires_python else ()


def read_script_block(
    source: str, path: Path, if_unclosed: Callable[[str], None] | None = None
) -> tuple[ScriptBlock, TomlText]:
    """An unclosed block is ignored with a notice to `if_unclosed`, or is an error without that."""
    toml = _block_text(source, path, if_unclosed)
    block = toml.convert(toml.parse(), ScriptBlock)
    try:
        SpecifierSet(block.requires_python or "")
    except InvalidSpecifier:
        problem = f"'{block.requires_python}' is no version specifier. Write it like \">=3.8\"."
        raise toml.error("requires-python", problem) from None
    check_requirements(block.dependencies, toml)
    return block, toml


def check_requirements(requirements: tuple[str, ...], toml: TomlText) -> None:
    for text in requirements:
        try:
            name = library_of(text)
        except InvalidRequirement:
            problem = f"'{text}' is no requirement. Write it like \"tensorflow>=2.4\"."
            raise toml.error(text, problem) from None
        if meant := misspelt_library(name):
            raise toml.error(text, f"no environment has '{name}'. Did you mean '{meant}'?")


def _block_text(source: str, path: Path, if_unclosed: Callable[[str], None] | None) -> TomlText:
    lines, blocks = source.split("\n"), []
    for start in (at for at, line in enumerate(lines) if _OPENING.fullmatch(line)):
        following = (lines[at] for at in range(start + 1, len(lines)))
        comments = itertools.takewhile(_IN_BLOCK.match, following)
        body = [line[1:].removeprefix(" ") for line in comments]
        # The last such line closes the block, since a string in the block may hold one too.
        ends = [at for at, line in enumerate(body) if line.strip() == "///"]
        if ends:
            blocks.append(TomlText("\n".join(body[: ends[-1]]), path, start + 2))
            continue
        problem = (
            f"{path}:{start + 1}: this script block is never closed. "
            "Start each of its lines with '#', and end it with '# ///'."
        )
        if if_unclosed is None:
            raise UsageError(problem)
        if_unclosed(f"notice: ignored {problem}")
    if blocks[1:]:
        line = blocks[1].first_line - 1
        raise UsageError(f"{path}:{line}: this is a second script block. Merge it into the first.")
    return blocks[0] if blocks else TomlText("", path)
