"""The PEP 723 block at the top of a case or a script."""

import re
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from gradwatch.errors import UsageError
from gradwatch.tomltext import TomlText


class ScriptBlock(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    tool: dict[str, object] = {}

    @property
    def python_requirements(self) -> tuple[str, ...]:
        return (f"python{self.requires_python}",) if self.requires_python else ()


def read_script_block(source: str, path: Path) -> tuple[ScriptBlock, TomlText]:
    toml = _block_text(source, path)
    block = toml.convert(toml.parse(), ScriptBlock)
    check_requirements((*block.dependencies, *block.python_requirements), toml)
    return block, toml


def check_requirements(requirements: tuple[str, ...], toml: TomlText) -> None:
    for text in requirements:
        try:
            Requirement(text)
        except InvalidRequirement:
            problem = f"'{text}' is no requirement. Write it like \"tensorflow>=2.4\"."
            raise toml.error(text, problem) from None


def _block_text(source: str, path: Path) -> TomlText:
    opening = re.search(r"(?m)^#[ \t]*/// script[ \t]*$", source)
    if opening is None:
        return TomlText("", path)
    first_line = source.count("\n", 0, opening.start()) + 2
    lines: list[str] = []
    for line in source[opening.end() + 1 :].split("\n"):
        if not line.startswith("#"):
            break
        if line[1:].strip() == "///":
            return TomlText("\n".join(lines), path, first_line)
        lines.append(line[1:].removeprefix(" "))
    raise UsageError(
        f"{path}:{first_line - 1}: this script block is never closed. "
        "Start each of its lines with '#', and end it with '# ///'."
    )
