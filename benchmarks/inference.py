"""Run the cases on pairs that are not recorded, and compare with the verdicts inferred for them."""

import sys
from collections import Counter

from gradwatch.host.envs.selection import Where
from gradwatch.host.jobs.run import Destination, run
from gradwatch.host.project import shipped_project
from gradwatch.host.results.archive import Archive
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.schedule import ProgressListener

PAIRS = (
    "2.17+keras==3.3.3",
    "2.18+keras==3.7.0",
    "2.19+keras==3.13.2",
    "2.21+keras==3.12.0",
    "2.22+keras==3.14.1",
)


def main(pairs: list[str]) -> int:
    project = shipped_project()
    archive, totals = Archive.of(project), Counter[str]()
    for pair in pairs or PAIRS:
        if archive.environment_named(pair):
            sys.exit(f"{pair} is recorded, so nothing is inferred for it.")
        (measured,) = run(
            project, [], Where(pair), Options(), Destination(), ProgressListener()
        ).documents
        inferred = archive.cases_for(measured.environment)
        pinned = archive.results.get(pair.partition("+")[0])
        counts = Counter[str]()
        for case_id, result in measured.cases.items():
            if case_id not in inferred:
                counts["not inferred"] += 1
            elif inferred[case_id].verdict == result.verdict:
                counts["right"] += 1
            else:
                counts["wrong"] += 1
                print(f"  {case_id}: inferred {inferred[case_id].verdict}; {result.describe()}")
            if pinned and pinned.cases[case_id].verdict != result.verdict:
                counts["unlike the pinned Keras"] += 1
        print(f"{pair}: {dict(counts)}", flush=True)
        totals += counts
    print(f"In all: {dict(totals)}")
    return 1 if totals["wrong"] or not totals["right"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
