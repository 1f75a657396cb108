"""Each script that the site offers to copy shows its fault and its workaround."""

import contextlib
import dataclasses
import functools
import re

import pytest

from gradwatch.host.catalog.case import Variant
from gradwatch.host.envs.selection import locked_environments
from gradwatch.host.project import shipped_project
from gradwatch.host.report.site.apis import Sweeps
from gradwatch.host.report.site.model import Website
from gradwatch.host.results.archive import Archive
from gradwatch.host.runner.options import Options
from gradwatch.host.runner.prober import Prober
from gradwatch.host.runner.target import Target
from gradwatch.host.runner.worker import batch_for, probe_order
from support import LATEST

RECORDS = Archive.of(shipped_project())
# Those that other tests build too. A script goes to the first that its case affects.
RELEASES = [LATEST, "2.15", "2.2", "2.0", "1.10"]
# Runs the script's own ending, and hands what it printed to the judge of cases.
AS_A_CASE = """
def copied():
    seen, script = {{}}, globals()

    def note(name, *told, **options):
        if told[:1] == ("gives",):
            seen[name] = told[1]

    exec({ending!r}, dict(script, __name__="__main__", print=note))
    gave = [name for name in {names!r} if name in seen]
    truths = {{name: seen.get("expected_" + name, seen.get("expected")) for name in gave}}
    script["expected_copied"] = lambda: truths
    return {{name: seen[name] for name in gave}}
"""


def release_for(entry):
    results = {document.name: result for document, result in entry.results if result}
    runnable = [name for name in RELEASES if results[name].verdict != "unsupported"]
    affected = [name for name in runnable if results[name].verdict == "affected"]
    return next(iter([*affected, *runnable]), entry.history.newest_affected.environment.name)


def parameters():
    entries = Website(RECORDS, Sweeps()).entries
    for entry in sorted(entries, key=lambda each: (release_for(each), probe_order(each.case))):
        group = pytest.mark.xdist_group(f"copied-{release_for(entry)}")
        yield pytest.param(entry, release_for(entry), id=entry.case.id, marks=group)


@pytest.fixture(scope="module")
def probe_on():
    with contextlib.ExitStack() as held:

        @functools.cache
        def start(name):
            (environment,) = locked_environments(shipped_project(), name, [], print)
            target = held.enter_context(contextlib.closing(Target(environment, Options(), print)))
            return target, held.enter_context(contextlib.closing(Prober(target)))

        yield start


@pytest.mark.parametrize(("entry", "name"), list(parameters()))
def test_a_copied_script_gives_what_is_recorded(probe_on, entry, name):
    target, prober = probe_on(name)
    ending = "if __name__" + entry.script.rpartition("if __name__")[2]
    names = re.findall(r"\b(?:repro|fix)\w*", ending)
    assert len(names) == 1 + bool(entry.case.fixes)
    # The probe has made this call already, and TensorFlow 1.10 refuses a second one.
    script = entry.script.replace("\nenable_eager_execution()\n", "\n")
    source = script + AS_A_CASE.format(ending=ending, names=names)
    case = dataclasses.replace(entry.case, source=source)
    batch = batch_for(target, case, [Variant("copied", "repro", "", "", 1)], fork=target.forks)
    (reply,) = prober.run(batch)
    variants = next(result for document, result in entry.results if document.name == name).variants
    recorded = {each: variants[each].outcome for each in names}
    if reply.result is None:
        assert {"crash", "timeout"} & {*recorded.values()}, reply.output
        return
    assert reply.result.error is None, reply.result.error
    measured = [each for each in names if recorded[each] != "unsupported"]
    seen = {each: reply.result.entries.get(each, "raises") for each in measured}
    assert seen == {each: recorded[each] for each in measured}
