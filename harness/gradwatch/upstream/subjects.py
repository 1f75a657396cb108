"""What a bisection observes on each build: a case's `repro`, or a plain script."""

import contextlib
import dataclasses
from typing import Protocol

import msgspec

from gradwatch.catalog.case import Case
from gradwatch.catalog.plain_script import Script
from gradwatch.envs.environment import Locked
from gradwatch.envs.home import Say
from gradwatch.errors import HarnessError
from gradwatch.files import digest
from gradwatch.results.history import SKIPPED_VERDICTS, state_of
from gradwatch.results.records import CaseResult, EnvironmentInfo
from gradwatch.runner.options import Options
from gradwatch.runner.scripts import ScriptOptions, run_script
from gradwatch.runner.target import Target
from gradwatch.runner.worker import Worker


class Sighting(msgspec.Struct, frozen=True):
    """`signature` is None where the build says nothing; `outcome` then tells why."""

    signature: str | None
    outcome: str
    environment: EnvironmentInfo | None = None


class Subject(Protocol):
    @property
    def identity(self) -> str:
        """Changes with anything that could change what is observed."""

    def observe(self, environment: Locked, options: Options, say: Say) -> Sighting: ...


def sighting_of(result: CaseResult, environment: EnvironmentInfo) -> Sighting:
    signature = None if result.verdict in SKIPPED_VERDICTS else repr(state_of(result))
    return Sighting(signature, result.describe(), environment)


@dataclasses.dataclass(frozen=True)
class CaseSubject:
    case: Case

    @property
    def identity(self) -> str:
        return digest(self.case.source)

    def observe(self, environment: Locked, options: Options, say: Say) -> Sighting:
        repro_only = dataclasses.replace(self.case, variants=self.case.variants[:1])
        with (
            contextlib.closing(Target(environment, options, say)) as target,
            contextlib.closing(Worker(target)) as worker,
        ):
            result = worker.run(repro_only, None)
        if result.verdict == "error":
            raise target.failure or HarnessError(result.reason)
        return sighting_of(result, target.known_info)


@dataclasses.dataclass(frozen=True)
class ScriptSubject:
    script: Script
    how: ScriptOptions

    @property
    def identity(self) -> str:
        beside = sorted(self.script.path.parent.glob("*.py"))
        stamps = [f"{path.name} {path.stat().st_mtime_ns}" for path in beside]
        return digest(repr(self.script), repr(self.how), *stamps)

    def observe(self, environment: Locked, options: Options, say: Say) -> Sighting:
        run = run_script(self.script, environment, options, self.how, say)
        signature = None if run.ending == "unsupported" else repr(run.signature)
        return Sighting(signature, "; ".join(run.describe()), run.environment)
