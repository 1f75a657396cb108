"""The package indexes that the user configured for uv or for pip, and how to reach them.

Nothing else of those settings is taken: an override or a link mode would change a pinned build.
"""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gradwatch.host.errors import UsageError
from gradwatch.host.files import read_text
from gradwatch.host.tomltext import TomlText

_UV_SWITCHES = {
    "index-strategy": "UV_INDEX_STRATEGY",
    "keyring-provider": "UV_KEYRING_PROVIDER",
    "native-tls": "UV_NATIVE_TLS",
    "system-certs": "UV_SYSTEM_CERTS",
    "allow-insecure-host": "UV_INSECURE_HOST",
}


class PackageIndex(NamedTuple):
    url: str
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.name}={self.url}" if self.name else self.url

    @property
    def credentials(self) -> tuple[str, str] | None:
        """The user name and password, from the variables that uv reads for a named index."""
        prefix = "UV_INDEX_" + re.sub(r"\W", "_", self.name or "").upper()
        user, password = (os.environ.get(f"{prefix}_{key}", "") for key in ("USERNAME", "PASSWORD"))
        return (user, password) if self.name and (user or password) else None


@dataclass
class Indexes:
    """The configured indexes. If `default` is None, uv and pypi-simple each use their own default.

    uv's extra indexes, `extra`, are asked before the default. pip's extra indexes, `peers`, are all
    asked too, but the default wins a tie, since a private copy often lacks its upload time.
    """

    default: PackageIndex | None = None
    extra: list[PackageIndex] = field(default_factory=list)
    peers: list[PackageIndex] = field(default_factory=list)
    certificate: str | None = None
    switches: dict[str, str] = field(default_factory=dict)

    @property
    def in_order(self) -> list[PackageIndex]:
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        return [*self.extra, self.default or PackageIndex(PYPI_SIMPLE_ENDPOINT), *self.peers]

    @property
    def uv_variables(self) -> dict[str, str]:
        *first, last = self.in_order if self.peers else [*self.extra, self.default or ""]
        variables = {
            "UV_DEFAULT_INDEX": str(last),
            "UV_INDEX": " ".join(map(str, dict.fromkeys(first))),
            "SSL_CERT_FILE": self.certificate or "",
            **self.switches,
        }
        return {name: value for name, value in variables.items() if value}


def configured_indexes() -> Indexes:
    """Variables come before files, the nearest file before the rest, and uv's before pip's."""
    found, pip = Indexes(), _pip_settings()
    defaults = map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    found.default = next((_parsed(text) for text in defaults if text), None)
    extras = " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
    found.extra = list(map(_parsed, extras.split()))
    for folder, settings in _uv_settings():
        _add_uv_settings(found, settings, folder)
    of_pip = PackageIndex(pip["index-url"]) if pip.get("index-url") else None
    found.default = found.default or of_pip
    if found.default == of_pip and not found.extra and pip.get("extra-index-url"):
        found.peers = list(map(PackageIndex, pip["extra-index-url"].split()))
        # pip treats all indexes as one, where uv would stop at the first that has the name.
        found.switches.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")
    found.switches.setdefault("UV_INSECURE_HOST", " ".join(pip.get("trusted-host", "").split()))
    certificate = os.environ.get("SSL_CERT_FILE") or pip.get("cert")
    found.certificate = certificate and os.path.abspath(os.path.expanduser(certificate))
    found.switches = {name: v for name, v in found.switches.items() if name not in os.environ}
    return found


def retries() -> int:
    text = os.environ.get("UV_HTTP_RETRIES", "")
    return int(text) if text.isdecimal() else 3


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s@]+@", "", text)


def _parsed(text: str) -> PackageIndex:
    named = re.fullmatch(r"([\w.-]+)=(.+)", text)
    return PackageIndex(named[2], named[1]) if named else PackageIndex(text)


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _uv_settings() -> Iterator[tuple[Path, dict[str, Any]]]:
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return
    paths = [Path(path) for path in [os.environ.get("UV_CONFIG_FILE")] if path]
    for folder in (Path.cwd(), *Path.cwd().parents):
        paths += [folder / "uv.toml", folder / "pyproject.toml"]
    for path in (*paths, _user_folder() / "uv" / "uv.toml", Path("/etc/uv/uv.toml")):
        if os.access(path, os.R_OK) and path.is_file():
            keys = ("tool", "uv") if path.name == "pyproject.toml" else ()
            yield path.parent, TomlText(read_text(path), path).table(*keys) or {}


def _add_uv_settings(found: Indexes, settings: dict[str, Any], folder: Path) -> None:
    def located(url: str) -> str:
        return str(folder / url) if url.startswith(".") else url

    settings = settings | settings.get("pip", {})
    links = list(settings.get("find-links", []))
    for table in settings.get("index", []):
        index = PackageIndex(located(table.get("url", "")), table.get("name"))
        if table.get("format") == "flat":
            links.append(index.url)
        elif table.get("default"):
            found.default = found.default or index
        elif not table.get("explicit"):
            found.extra.append(index)
    if url := settings.get("index-url"):
        found.default = found.default or PackageIndex(located(url))
    found.extra += [PackageIndex(located(url)) for url in settings.get("extra-index-url", [])]
    if links:
        found.switches.setdefault("UV_FIND_LINKS", ",".join(map(located, links)))
    for key in _UV_SWITCHES.keys() & settings.keys():
        value = settings[key]
        text = " ".join(value) if isinstance(value, list) else str(value).lower()
        found.switches.setdefault(_UV_SWITCHES[key], text)


def _pip_settings() -> dict[str, str]:
    settings = configparser.RawConfigParser(strict=False)
    weakest_first = [
        Path("/etc/xdg/pip/pip.conf"),
        Path("/etc/pip.conf"),
        Path(os.path.expanduser("~/.pip/pip.conf")),
        Path(os.path.expanduser("~/Library/Application Support/pip/pip.conf")),
        _user_folder() / "pip" / "pip.conf",
        Path(sys.prefix) / "pip.conf",
        Path(os.environ.get("PIP_CONFIG_FILE", os.devnull)),
    ]
    is_off = os.environ.get("PIP_CONFIG_FILE") == os.devnull
    for path in weakest_first:
        try:
            if not is_off and os.access(path, os.R_OK) and path.is_file():
                settings.read_string(read_text(path))
        except configparser.Error as error:
            raise UsageError(f"{path} is no pip configuration: {error}. Mend it.") from None
    sections = [settings[name] for name in ("global", "install") if name in settings]
    pairs = [pair for section in sections for pair in section.items()]
    pairs += [(key[4:].lower(), v) for key, v in os.environ.items() if key.startswith("PIP_")]
    return {key.replace("_", "-"): value for key, value in pairs}
