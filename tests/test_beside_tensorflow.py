"""The ways in that need no command: the bundle, the pytest option and the Jupyter magic."""

import os
import subprocess

import pytest
import uv
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

from support import CONCAT, FAST, LATEST, OLDEST, gradwatch, python_of, with_variables

TESTS = """\
import pytest
import tensorflow as tf

@pytest.fixture
def w():
    return tf.Variable([1.5])

def test_lost(w):
    with tf.GradientTape() as tape:
        loss = tf.round(w)
    assert tape.gradient(loss, w) is not None

def test_fine(w):
    assert w.trainable
"""


@pytest.fixture
def installed(tmp_path):
    """Installs the bundle and more for a release's Python, and leaves its environment alone."""

    def install(release, *packages):
        gradwatch("bundle", tmp_path)
        python, target = python_of(release), tmp_path / "packages"
        command = [uv.find_uv_bin(), "pip", "install", "--python", python, "--target", target]
        command += ["--no-cache", "--no-compile-bytecode", *tmp_path.glob("*.whl"), *packages]
        subprocess.run(command, check=True, capture_output=True)
        return python, with_variables({"PYTHONPATH": target})

    return install


def test_the_bundle_needs_nothing_and_works_on_python_3_6(installed, tmp_path):
    python, variables = installed(OLDEST)
    assert len(list((tmp_path / "packages").glob("*.dist-info"))) == 1
    code = """import sys, tensorflow as tf, gradwatch
tf.enable_eager_execution()
print(sys.version[:4], gradwatch.check(tf.sin, tf.constant([1.0])), gradwatch.watch.__name__)"""
    printed = subprocess.check_output([python, "-c", code], env=variables, text=True)
    assert printed == "3.6. gradients agree for 1 variable(s) watch\n"


def test_pytest_explains_a_failing_test(installed, tmp_path):
    python, variables = installed(FAST, "pytest")
    (tmp_path / "test_model.py").write_text(TESTS)
    command = [python, "-m", "pytest", "--gradwatch-why", "test_model.py"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert "test_model.py:10: no gradient for w: tf.round has no derivative" in done.stdout
    assert "1 failed, 1 passed" in done.stdout and done.stdout.count("- gradwatch why -") == 1


def test_the_magic_cites_cell_and_line_in_a_real_kernel(installed, tmp_path):
    python, variables = installed(LATEST, "ipykernel")
    manager = KernelManager(transport="ipc", ip=os.fspath(tmp_path / "k"))
    manager._kernel_spec = KernelSpec(argv=[python, "-m", "ipykernel", "-f", "{connection_file}"])
    manager.start_kernel(env=variables | {"IPYTHONDIR": str(tmp_path)})
    client = manager.client()
    client.start_channels()

    def printed(cell):
        messages = []
        client.execute_interactive(cell, output_hook=messages.append, timeout=300)
        return "".join(message["content"].get("text", "") for message in messages)

    try:
        printed("%load_ext gradwatch")
        assert "Cell In[2]:5: no gradient for w1, w2" in printed(f"%%why\n{CONCAT}")
        printed("def loss_of(w):\n    return tf.round(w)")
        cell = "%%why\nwith tf.GradientTape() as t:\n    loss = loss_of(w1)\nt.gradient(loss, w1)"
        assert "Cell In[3]:2: no gradient" in printed(cell)
        assert "does not take '--stpes 3'" in printed("%%why --stpes 3\npass")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_stub_in_tensorflows_place_does_not_end_the_test_run(pytester):
    stub = "import sys, types\nsys.modules['tensorflow'] = types.ModuleType('tensorflow')\n"
    pytester.makepyfile(f"{stub}def test_bad(): assert False\ndef test_good(): pass")
    result = pytester.runpytest_subprocess("--gradwatch-why")
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["gradwatch could not trace this test: *"])
