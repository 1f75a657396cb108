"""What is taken from the user's configuration, files and machine."""

import codecs
import importlib
import os
from pathlib import Path

import pytest

from gradwatch.host.envs.index_config import (
    configured_indexes,
    without_credentials,
)
from gradwatch.host.errors import UsageError
from gradwatch.host.files import read_text
from gradwatch.host.runner.options import default_jobs

VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The only place that holds any configuration."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_", "SSL_"))]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "is_file", lambda p: p.is_relative_to(tmp_path) and p.exists())
    return tmp_path


def test_each_source_of_the_index_beats_the_one_before(folder, monkeypatch):
    assert configured_indexes().default is None
    files = {
        "pip/pip.conf": "[global]\nindex-url = {}",
        "uv/uv.toml": 'index-url = "{}"',
        "pyproject.toml": '[[tool.uv.index]]\nurl = "extra"\n'
        '[[tool.uv.index]]\nurl = "{}"\ndefault = true',
        "uv.toml": '[pip]\nindex-url = "{}"',
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.format(name))
        assert configured_indexes().default.url == name
    for name in reversed(VARIABLES):
        monkeypatch.setenv(name, name)
        assert configured_indexes().default.url == name


def test_named_and_extra_indexes_and_pips_certificate_reach_uv(folder, monkeypatch):
    (folder / "pip").mkdir()
    (folder / "pip" / "pip.conf").write_text(f"[global]\ncert = {folder}/ours.pem")
    (folder / "uv.toml").write_text(
        'link-mode = "symlink"\nextra-index-url = ["http://c"]\n'
        'index = [{name = "our-own", url = "http://a", default = true}, {url = "http://b"}]'
    )
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "secret")
    indexes = configured_indexes()
    assert indexes.default.credentials == ("", "secret")
    assert indexes.uv_variables == {
        "UV_DEFAULT_INDEX": "our-own=http://a",
        "UV_INDEX": "http://b http://c",
        "SSL_CERT_FILE": f"{folder}/ours.pem",
    }


def test_pips_extra_indexes_follow_the_default_unless_uv_has_its_own(folder, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://a")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "http://b http://c")
    variables = configured_indexes().uv_variables
    assert (variables["UV_INDEX"], variables["UV_DEFAULT_INDEX"]) == (
        "http://a http://b",
        "http://c",
    )
    assert variables["UV_INDEX_STRATEGY"] == "unsafe-best-match"
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://d")
    assert [index.url for index in configured_indexes().in_order] == ["http://d"]


def test_a_broken_pip_configuration_is_named(folder, monkeypatch):
    (folder / "pip.ini").write_text("index-url = no section")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(folder / "pip.ini"))
    with pytest.raises(UsageError, match=r"pip\.ini is no pip configuration"):
        configured_indexes()


def test_credentials_are_never_shown():
    assert without_credentials("at https://me:secret@example.org/a") == "at https://example.org/a"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (b"", "utf-8-sig"), (b"", "utf-16"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_text_is_the_same_however_it_was_saved(tmp_path, mark, encoding):
    (tmp_path / "text").write_bytes(mark + "é = 1\r\n".encode(encoding))
    assert read_text(tmp_path / "text") == "é = 1\n"


def test_parallelism_keeps_within_a_containers_cores_and_memory(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(f"{2 * 2**30}\n")
    assert default_jobs(tmp_path) == 1
    (tmp_path / "memory.max").write_text("max\n")
    assert default_jobs(tmp_path) == default_jobs(tmp_path / "no limits")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert default_jobs(tmp_path) == 1


@pytest.mark.parametrize("name", ["try", "why", "bisect"])
def test_a_script_has_a_time_limit_by_default(name):
    command = importlib.import_module(f"gradwatch.host.cli.{name}").command
    assert command.make_context(name, ["train.py"]).params["timeout"] == 300
