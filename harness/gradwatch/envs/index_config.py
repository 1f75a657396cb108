"""The package index that the user configured for uv or for pip."""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gradwatch.errors import UsageError
from gradwatch.files import read_text
from gradwatch.tomltext import TomlText


def configured_index() -> str | None:
    """None leaves the choice to each library's own default."""
    return next(filter(None, _candidates()), None)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s@]+@", "", text)


def _candidates() -> Iterator[str | None]:
    yield from map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    uv_files = [Path(path) for path in [os.environ.get("UV_CONFIG_FILE")] if path]
    for folder in (Path.cwd(), *Path.cwd().parents):
        uv_files += [folder / "uv.toml", folder / "pyproject.toml"]
    for path in (*uv_files, user / "uv" / "uv.toml", Path("/etc/uv/uv.toml")):
        if path.is_file():
            keys = ("tool", "uv") if path.name == "pyproject.toml" else ()
            yield _uv_default(TomlText(read_text(path), path).table(*keys) or {})
    yield _pip_default(user)


def _uv_default(settings: dict[str, Any]) -> str | None:
    defaults = [index.get("url") for index in settings.get("index", []) if index.get("default")]
    legacy = [settings.get("pip", {}).get("index-url"), settings.get("index-url")]
    return next(filter(None, defaults + legacy), None)


def _pip_default(user: Path) -> str | None:
    settings = configparser.RawConfigParser(strict=False)
    weakest_first = [
        Path("/etc/xdg/pip/pip.conf"),
        Path("/etc/pip.conf"),
        Path.home() / ".pip" / "pip.conf",
        user / "pip" / "pip.conf",
        Path(sys.prefix) / "pip.conf",
        Path(os.environ.get("PIP_CONFIG_FILE", os.devnull)),
    ]
    for path in filter(Path.is_file, weakest_first):
        try:
            settings.read_string(read_text(path))
        except configparser.Error as error:
            raise UsageError(f"{path} is no pip configuration: {error}. Mend it.") from None
    sections = [settings[name] for name in ("install", "global") if name in settings]
    urls = [section.get(key) for section in sections for key in ("index-url", "index_url")]
    return next(filter(None, urls), None)
