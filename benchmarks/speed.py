"""Time the whole catalogue three ways at one parallelism, and compare fork with spawn."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import msgspec

from gradwatch.host.catalog.case import Case
from gradwatch.host.catalog.selection import select_cases
from gradwatch.host.envs.environment import Locked
from gradwatch.host.envs.selection import locked_environments
from gradwatch.host.project import find_project
from gradwatch.host.results.records import Document, Signature
from gradwatch.host.runner.options import Options, default_jobs
from gradwatch.host.runner.probe_process import PROBE_FOLDER
from gradwatch.host.runner.target import Target
from gradwatch.host.runner.variables import probe_variables
from gradwatch.host.runner.worker import batch_for, probe_order
from gradwatch.shared.protocol import wire


def say(message: str) -> None:
    print(message, file=sys.stderr)


def timed_run(environment: Locked, jobs: int, *options: str) -> tuple[float, Document]:
    """The command as a user runs it, start-up included."""
    command = [sys.executable, "-m", "gradwatch", "run", "--json", f"--tf={environment.name}"]
    start = time.perf_counter()
    done = subprocess.run([*command, f"-j{jobs}", *options], stdout=subprocess.PIPE)
    seconds = time.perf_counter() - start
    if done.returncode > 1:
        sys.exit(f"The run on {environment.name} failed; see above.")
    return seconds, msgspec.json.decode(done.stdout, type=list[Document])[0]


def signatures(document: Document) -> dict[tuple[str, str], Signature]:
    return {
        (case_id, name): variant.signature
        for case_id, result in document.cases.items()
        for name, variant in result.variants.items()
        if variant.outcome != "unsupported"
    }


def timed_floor(target: Target, cases: list[Case], ran: Document, jobs: int) -> tuple[float, int]:
    """The seconds, and how many outcomes differ for want of isolation."""
    isolated = signatures(ran)
    pending = deque(case for case in sorted(cases, key=probe_order) if ran.cases[case.id].variants)

    def work(scratch: Path) -> int:
        differing = 0
        with (
            subprocess.Popen(
                [target.environment.python, PROBE_FOLDER / "start.py", "floor"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                env=probe_variables(
                    target.environment, Path(__file__).parent, scratch, measuring=True
                ),
            ) as process,
            contextlib.suppress(IndexError),
        ):
            while case := pending.popleft():
                for variant in (v for v in case.variants if (case.id, v.name) in isolated):
                    batch = batch_for(target, case, [variant], fork=False)
                    print(wire.encode(batch, str(scratch)), file=process.stdin, flush=True)
                    outcome = process.stdout.readline().strip()
                    if not outcome:
                        sys.exit(f"{case.id} killed the unisolated process.")
                    differing += outcome != isolated[case.id, variant.name].outcome
        return differing

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        start = time.perf_counter()
        differing = sum(pool.map(work, [Path(scratch)] * jobs))
        return time.perf_counter() - start, differing


def compare(
    environment: Locked, target: Target, cases: list[Case], arguments: argparse.Namespace
) -> None:
    jobs = arguments.jobs
    defaults, repeats, floors = [], [], []
    # In turns, so that a slow spell of the machine falls on both sides of a ratio.
    for _ in range(arguments.rounds):
        seconds, forked = timed_run(environment, jobs, "--no-cache")
        defaults.append(seconds)
        repeats.append(timed_run(environment, jobs)[0])
        if arguments.skip != "floor":
            seconds, differing = timed_floor(target, cases, forked, jobs)
            floors.append(seconds)
    variants, default = signatures(forked), median(defaults)
    print(f"TensorFlow {environment.name}, {len(variants)} variants, {jobs} at a time")
    row("default", defaults)
    row("nothing changed", repeats, f"{median(repeats) / default:.1%} of the default")
    if floors:
        overhead = (default - median(floors)) * jobs / len(variants)
        row("no isolation", floors, f"the default takes {default / median(floors):.2f}x")
        print(f"    isolation costs {overhead:.3f} s a variant; {differing} outcomes differ")
    if arguments.skip != "fresh":
        fresh, spawned = timed_run(environment, jobs, "--no-cache", "--isolation=spawn")
        others = signatures(spawned)
        disagreeing = [key for key in variants if variants[key] != others.get(key)]
        row("fresh interpreters", [fresh], f"{fresh / default:.1f}x the default")
        print(f"    fork and spawn disagree on {len(disagreeing)} variants", *disagreeing)


def row(way: str, times: list[float], remark: str = "") -> None:
    spread = f"({min(times):.2f} to {max(times):.2f})" if len(times) > 1 else ""
    print(f"  {way:18} {median(times):7.2f} s {spread:18} {remark}".rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tf", default="latest,2.15")
    parser.add_argument("-j", "--jobs", type=int, default=default_jobs())
    parser.add_argument("--rounds", type=int, default=5, help="for all but fresh interpreters")
    parser.add_argument("--skip", choices=["fresh", "floor"], help="leave out one of the ways")
    arguments = parser.parse_args()
    project = find_project()
    cases = select_cases(project.cases)
    for environment in locked_environments(project, arguments.tf, [], say):
        with contextlib.closing(Target(environment, Options(), say)) as target:
            target.open()
            compare(environment, target, cases, arguments)


if __name__ == "__main__":
    main()
