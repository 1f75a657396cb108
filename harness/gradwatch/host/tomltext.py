"""Turn TOML that people wrote into validated records, with the line of any mistake."""

import contextlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from gradwatch.host.errors import UsageError, did_you_mean

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Record = TypeVar("Record", bound=msgspec.Struct)
DEPTH_LIMIT = 50
_TOO_DEEP = f"this is nested deeper than the limit of {DEPTH_LIMIT} levels. Flatten it."
_LONG_DOTTED_KEY = re.compile(
    rf"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){{{DEPTH_LIMIT}}}"""
)


@dataclass(frozen=True)
class TomlText:
    text: str
    path: Path
    first_line: int = 1

    def parse(self) -> dict[str, Any]:
        # The parser's time grows with the square of a dotted key's length, so look first.
        if found := _LONG_DOTTED_KEY.search(self.text):
            line = self.first_line + self.text.count("\n", 0, found.start())
            raise UsageError(f"{self.path}:{line}: {_TOO_DEEP}")
        with contextlib.suppress(RecursionError):
            data = self._load()
            if _depth(data) <= DEPTH_LIMIT:
                return data
        raise UsageError(f"{self.path}: {_TOO_DEEP}")

    def _load(self) -> dict[str, Any]:
        try:
            # Floats stay as typed, or an unquoted 2.10 would name the release 2.1.
            return tomllib.loads(self.text, parse_float=lambda text: text.replace("_", ""))
        except tomllib.TOMLDecodeError as error:
            position = re.search(r" \(at line (\d+), column \d+\)", str(error))
            line = int(position[1]) if position else self.text.rstrip().count("\n") + 1
            reason = str(error).partition(" (at ")[0]
            raise UsageError(
                f"{self.path}:{line + self.first_line - 1}: invalid TOML: {reason}. "
                "Check the quotes and brackets there."
            ) from None

    def table(self, *keys: str) -> dict[str, Any] | None:
        found: Any = self.parse()
        for key in keys:
            found = found.get(key)
            if found is None:
                return None
            if not isinstance(found, dict):
                raise self.error(key, f"'{key}' must be a table: write [{'.'.join(keys)}].")
        return dict(found)

    def convert(self, data: object, record: type[Record], *, after: str = "") -> Record:
        try:
            return msgspec.convert(data, record, strict=False)
        except msgspec.ValidationError as error:
            problem, _, location = str(error).partition(" - at ")
        if unknown := re.search(r"unknown field `(.*)`", problem, re.DOTALL):
            keys = _keys_of(record)
            hint = did_you_mean(unknown[1], keys) or f" The keys are: {', '.join(keys)}."
            raise self.error(unknown[1], f"unknown key '{unknown[1]}'.{hint}", after=after)
        key = (re.findall(r"\.([\w-]+)", location) or [""])[-1]
        subject = f"'{key}': " if key else ""
        raise self.error(key or after, f"{subject}{problem}. Correct it there.", after=after)

    def error(self, near: str, problem: str, *, after: str = "") -> UsageError:
        """An error placed at the first line, from `after` on, that mentions `near`."""
        start = max(self.text.find(after), 0)
        mention = rf"^(?!\s*#).*?(?<![\w-]){re.escape(near)}(?![\w-])"
        line_start = self.text.rfind("\n", 0, start) + 1
        found = re.compile(mention, re.MULTILINE).search(self.text, line_start)
        line = self.first_line + self.text.count("\n", 0, found.start() if found else start)
        return UsageError(f"{self.path}:{line}: {problem}")


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _keys_of(hint: Any) -> list[str]:
    if isinstance(hint, type) and issubclass(hint, msgspec.Struct):
        own, inner = list(hint.__struct_encode_fields__), list(get_type_hints(hint).values())
    else:
        own, inner = [], list(get_args(hint))
    return own + [key for nested in inner for key in _keys_of(nested)]
