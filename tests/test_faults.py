"""Faults during a run. None may become a verdict about TensorFlow."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import uuid

import pytest

from gradwatch.host.envs.home import home
from support import FAST, GRADWATCH, SQUARE, closed_index, gated_case, processes_of, wait_until

UNRULY = """
import os
import subprocess
import sys

def repro():
    while True:
        print("x" * 100000)

def control_hungry():
    held = []
    while len(held) < 200:
        held.append(b"x" * 2**24)
    while True:
        pass

def control_hungry_child():
    hog = "import time; held = b'x' * 2**30; time.sleep(600)"
    return subprocess.call([sys.executable, "-c", hog])

def control_daemon():
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    return True

def control_reader():
    return sys.stdin.read() == ""
"""


def test_an_unruly_variant_costs_only_itself(team):
    team.case("a_unruly", UNRULY, 'symptoms = ["crash"]')
    team.case("b_healthy")
    results = team.run("-j1", "--no-cache", env={"GRADWATCH_MEMORY_MIB": 800})
    variants = results["a_unruly"]["variants"]
    assert variants["repro"]["detail"] == "printed over 64 MiB"
    assert variants["control_hungry"]["detail"] == "used over 800 MiB"
    assert variants["control_hungry_child"]["detail"] == "used over 800 MiB"
    assert variants["control_daemon"]["outcome"] == variants["control_reader"]["outcome"] == "ok"
    assert results["b_healthy"]["verdict"] == "unaffected"
    assert not processes_of(team)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_accept_leaves_nothing_and_keeps_its_work(team, stop):
    team.case("old")
    team.run("--accept")
    baseline = (team.results / f"{FAST}.json").read_bytes()
    team.case("a_finished", f"{SQUARE}# {uuid.uuid4()}\n")
    gate, started = gated_case(team)
    run = team.start("run", "--tf", FAST, "-j1", "--accept")
    wait_until(started)
    run.send_signal(stop)
    printed, _ = run.communicate()
    assert run.returncode == (-stop if stop == signal.SIGKILL else 128 + stop), printed
    assert "Traceback" not in printed
    wait_until(lambda: not processes_of(team), seconds=20)
    assert [path.read_bytes() for path in team.results.iterdir()] == [baseline]
    gate.unlink()
    assert team.run()["a_finished"]["cached"]


def test_a_probe_that_dies_is_replaced(team):
    gate, probes = gated_case(team)
    run = team.start("run", "--tf", FAST, "--no-cache")
    os.kill(wait_until(probes)[0], signal.SIGKILL)
    wait_until(lambda: len(probes()) == 2)
    gate.unlink()
    assert "1 unaffected" in run.communicate()[0] and run.returncode == 0


def test_a_probe_that_keeps_dying_is_an_error_and_is_not_recorded(team):
    team.case("killer", "import os, time\ndef repro(): os.kill(os.getppid(), 9); time.sleep(9)")
    done = team("run", "--tf", FAST, "--accept", status=3)
    assert f"The probe on {FAST} died" in done.stderr
    assert not team.results.exists()


def test_two_accepts_at_once_both_land(team):
    team.case("one")
    team.case("two")
    runs = [team.start("run", name, "--tf", FAST, "--accept") for name in ("one", "two")]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    assert list(json.loads((team.results / f"{FAST}.json").read_text())["cases"]) == ["one", "two"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data.replace(b"ok", b"nan")]
)
def test_a_corrupt_cache_entry_is_measured_again(team, damage):
    name = uuid.uuid4().hex
    team.case("square", SQUARE.replace('"x"', f'"{name}"'))
    first = team.run()
    damaged = 0
    for entry in (home() / "caches" / "results").glob("*/[!.]*"):
        with contextlib.suppress(FileNotFoundError):
            if name.encode() in (data := entry.read_bytes()):
                damaged += bool(entry.write_bytes(damage(data)))
    assert damaged == 1
    assert team.run() == first


def test_a_built_environment_needs_no_network(team):
    team.case("square")
    team("env", "build", FAST)
    assert team.run("--no-cache", env=closed_index())["square"]["verdict"] == "unaffected"


@pytest.mark.parametrize("option", ["--accept", "--output=shards"])
def test_results_of_a_newer_format_are_refused_and_kept(team, option):
    team.case("square")
    folder = "reports/results" if option == "--accept" else "shards"
    newer = team.write(f"{folder}/{FAST}.json", '{"format": 2, "unheard of": true}')
    assert "Upgrade gradwatch" in team("run", "--tf", FAST, option, status=2).stderr
    assert newer.read_text() == '{"format": 2, "unheard of": true}'


def test_a_python_without_tensorflow_is_an_error(team):
    team.case("square")
    done = team("run", "--python", sys.executable, status=3)
    assert "TensorFlow is not installed" in done.stderr


def test_builds_that_start_together_all_find_the_installer():
    code = """
import sys, threading, uv
from concurrent.futures import ThreadPoolExecutor
from gradwatch.host.envs.tools import uv_program
sys.setswitchinterval(1e-6)
together = threading.Barrier(8)
def find(_):
    together.wait()
    return uv_program()
print(len(set(ThreadPoolExecutor(8).map(find, range(8)))))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_a_bug_in_gradwatch_does_not_exit_like_a_finding():
    code = "import gradwatch.host.cli.list as broken; broken.select_cases = None; "
    code += "from gradwatch.host.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "list"], capture_output=True, text=True)
    assert done.returncode == 3 and "a bug in gradwatch" in done.stderr


def test_a_fault_of_the_machine_is_no_verdict_and_is_not_cached(team):
    team.case("killed", "import os\ndef repro(): os.kill(os.getpid(), 9)")
    team.case("huge", "def repro(): return bytearray(2**60)")
    team.case("lacking", "import not_installed\ndef repro(): pass")
    no_room = "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    team.case("no_room", f"import resource\ndef repro(): return {no_room}")
    team.case(
        "claimed", "def repro(): return bytearray(2**60)", 'symptoms = ["raises MemoryError"]'
    )
    for _ in range(2):
        results = team.run(status=3)
        assert {name for name in results if results[name]["verdict"] != "error"} == {"claimed"}
        assert not any(result.get("cached") for result in results.values())
    assert "not_installed" in results["lacking"]["reason"]


def test_the_cache_follows_a_cases_helper_and_its_data(team):
    code = "import os, _helper\nDATA = os.path.join(os.path.dirname(__file__), 'rate.txt')\n"
    team.case("reads", code + "def repro(): return _helper.RATE == open(DATA).read()")
    team.write("cases/_helper.py", "RATE = '1'")
    team.write("cases/rate.txt", "1")
    assert team.run()["reads"]["verdict"] == "unaffected" and team.run()["reads"]["cached"]
    team.write("cases/rate.txt", "2")
    assert team.run(status=1)["reads"]["verdict"] == "unexplained"
    team.write("cases/_helper.py", "RATE = '2'")
    assert team.run()["reads"]["verdict"] == "unaffected"


def test_nothing_passes_in_silence(team):
    team.write("elsewhere/linked.py", SQUARE + "def fix(): return mistyped")
    team.case("never", dependencies='"pandsa"')
    (team.root / "cases" / "family").symlink_to(team.root / "elsewhere")
    (team.root / "elsewhere" / "loop").symlink_to(team.root / "cases")
    done = team("run", "--tf", FAST, status=1)
    assert "family/linked" in done.stdout and "fix is not known to work" in done.stdout
    assert "no environment has 'pandsa'" in done.stderr
    team.write("pyproject.toml", "[tool.gradwach]")
    assert "Did you mean [tool.gradwatch]?" in team("list", status=2).stderr


def test_results_survive_a_closed_pipe_and_a_second_output(team):
    for name in ("one", "two"):
        team.case(name)
        run = team.start("run", name, "--tf", FAST, "--output", "out", "--junit", f"{name}.xml")
        run.stdout.close()
        assert run.wait() == 0 and ' time="' in (team.root / f"{name}.xml").read_text()
    assert list(json.loads((team.root / "out" / f"{FAST}.json").read_text())["cases"]) == [
        "one",
        "two",
    ]


def test_closed_streams_and_no_home_end_in_no_traceback(team):
    team.case("square")
    closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *GRADWATCH, "run", "--tf", FAST, "--accept"]
    assert subprocess.call(closed, cwd=team.root) == 0 and team.results.exists()
    homeless = {"GRADWATCH_HOME": "", "XDG_CACHE_HOME": "", "HOME": os.devnull}
    assert "GRADWATCH_HOME" in team("run", "--tf", FAST, status=3, env=homeless).stderr


def test_a_profile_is_measured_and_recorded_apart(team):
    team.configure('matrix = "matrix.toml"')
    team.write("matrix.toml", "[profile.ours]\nvariables = { TF_OURS = 1 }\n")
    team("env", "add", FAST)
    team.case(
        "asks", "import os\ndef repro(): return 'TF_OURS' in os.environ", 'symptoms = ["unmet"]'
    )
    team("run", "--profile", "default,ours", "--accept", env={"TF_OURS": 1})
    assert f"with ours, unaffected on {FAST}" in team("show", "asks").stdout
    team("report")
    assert "Where a profile changes" in (team.root / "reports" / "README.md").read_text()
