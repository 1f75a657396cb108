"""Score `gradwatch why` on the catalogue: right lines for the repros, silence for the fixes."""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.envs.matrix import load_matrix
from gradwatch.host.project import find_project
from gradwatch.host.results.store import read_baseline
from gradwatch.host.results.upgrade import working_fixes
from gradwatch.host.runner.options import default_jobs


class Label(msgspec.Struct, forbid_unknown_fields=True):
    """The right line, by its text. A graph-only problem vanishes when functions run eagerly."""

    line: str
    occurrence: int = 1
    graph_only: bool = False

    def number_in(self, case: Case) -> int:
        lines = enumerate(case.source.split("\n"), start=1)
        return [number for number, text in lines if text.strip() == self.line][self.occurrence - 1]


class Answer(NamedTuple):
    lines: list[int]
    text: str


def read_labels() -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for path in Path(__file__).with_name("why_lines").glob("*.toml"):
        labels |= msgspec.toml.decode(path.read_bytes(), type=dict[str, Label])
    return labels


def ask_why(case: Case, variant: str, release: str) -> Answer:
    """The command as a user runs it, on a script that says nothing of the case's name."""
    code = re.split(r"(?m)^if __name__ == ", case.source)[0]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "train.py")
        script.write_text(f"{code}\n{variant}()\n", encoding="utf-8")
        command = [sys.executable, "-m", "gradwatch", "why", script, "--json", f"--tf={release}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(f"why failed on {case.id} {variant}: {done.stderr}")
    report = json.loads(done.stdout)
    said = [f"{f['cause']} at line {f['line']}" for f in report["findings"]]
    said += ["cannot tell"] * bool(report["undetermined"])
    # Some variants ask for no gradient that can be traced, which is no pass and no alarm.
    said += [f"ended as {report['ending']}"] * (report["ending"] not in ("finished", "stopped"))
    return Answer([finding["line"] for finding in report["findings"]], ", ".join(said))


def score_repros(cases: list[Case], answers: list[Answer]) -> None:
    labels = read_labels()
    misses, several, apart = [], [], []
    for case, answer in zip(cases, answers, strict=True):
        if case.id not in labels:
            sys.exit(f"{case.id} has no right line. Label it under benchmarks/why_lines first.")
        wanted = labels[case.id].number_in(case)
        note = f"  {case.id}: line {wanted}; why said: {answer.text or 'nothing'}"
        if labels[case.id].graph_only:
            apart.append(note)
        elif wanted not in answer.lines:
            misses.append(note)
        elif len(set(answer.lines)) > 1:
            several.append(note)
    total = len(cases) - len(apart)
    print(f"The right line for {total - len(misses)} of {total} repros", *misses, sep="\n")
    print("Of those, with another line too:", *several, sep="\n")
    print("Only in graph mode, and not counted:", *apart, sep="\n")


def score_catalogue() -> None:
    project = find_project()
    release = load_matrix(project.matrix).names[-1]
    recorded = read_baseline(project.results, release).cases
    cases = select_cases(project.cases)
    outcomes = {key: each.variants["repro"].outcome for key, each in recorded.items() if each.repro}
    lost = [case for case in cases if outcomes.get(case.id) in ("none", "nan")]
    fixes = [(case, fix.name) for case in cases for fix in working_fixes(case, recorded[case.id])]
    with ThreadPoolExecutor(default_jobs()) as pool:
        score_repros(lost, list(pool.map(lambda case: ask_why(case, "repro", release), lost)))
        answers = list(pool.map(lambda pair: ask_why(*pair, release), fixes))
    alarms = [
        f"  {case.id} {name}: {answer.text}"
        for (case, name), answer in zip(fixes, answers, strict=True)
        if answer.text
    ]
    print(
        f"Nothing reported for {len(fixes) - len(alarms)} of {len(fixes)} fixes", *alarms, sep="\n"
    )
