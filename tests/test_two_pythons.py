"""The host never imports TensorFlow, and what runs beside it works on Python 3.6."""

import ast
import subprocess
import sys

import pytest

from gradwatch.host.project import code_beside_tensorflow
from support import OLDEST, ROOT, python_of

BESIDE_TENSORFLOW = code_beside_tensorflow()
OLD_CODE = [*BESIDE_TENSORFLOW, *ROOT.glob("cases/*/*.py")]
ALLOWED = (
    "numpy",
    "tensorflow",
    "_pytest",
    "gradwatch.inside",
    "gradwatch.shared",
    "gradwatch.callback",
)


def vermin(*paths):
    options = ["--target=3.6-", "--eval-annotations", "--violations", "--no-tips"]
    command = [sys.executable, "-c", "import vermin; vermin.main()", *options, *paths]
    return subprocess.run(command, capture_output=True, text=True)


def test_no_newer_api_is_used(tmp_path):
    done = vermin(*OLD_CODE)
    assert done.returncode == 0, done.stdout
    (tmp_path / "new.py").write_text("import dataclasses\n")
    assert vermin(tmp_path / "new.py").returncode == 1


def test_a_real_python_3_6_compiles_it():
    python = python_of(OLDEST)
    code = """import sys
for path in sys.argv[1:]: compile(open(path, "rb").read(), path, "exec")
print(sys.version)"""
    assert subprocess.check_output([python, "-c", code, *OLD_CODE], text=True).startswith("3.6.")


@pytest.mark.parametrize(
    "path", BESIDE_TENSORFLOW, ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_no_host_module_is_imported(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    others = [name for name in names if name.partition(".")[0] not in sys.stdlib_module_names]
    assert [name for name in others if not name.startswith(ALLOWED) and name != "gradwatch"] == []


def test_the_hosts_packages_do_not_reach_a_probe(team):
    code = """
    import importlib.util

    def repro():
        return {name: importlib.util.find_spec(name) is None for name in ("click", "support")}
    """
    team.case("isolated", code)
    results = team.run("--no-cache", env={"PYTHONPATH": ROOT / "tests"})
    assert results["isolated"]["verdict"] == "unaffected"


def test_importing_the_package_loads_nothing_else():
    code = "import sys, gradwatch; print([m for m in sys.modules if m.startswith('gradwatch.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
