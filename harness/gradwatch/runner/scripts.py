"""Run a plain script in a fresh interpreter, and record or diagnose its gradients."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from gradwatch.catalog.plain_script import Script
from gradwatch.envs.environment import Environment, Locked
from gradwatch.envs.home import Say
from gradwatch.envs.locks import pins
from gradwatch.packages import MODULES, are_met, by_library, library_of
from gradwatch.results.records import EnvironmentInfo
from gradwatch.results.script_runs import ScriptRun
from gradwatch.runner.options import OUTPUT_LIMIT_MIB, Options
from gradwatch.runner.target import Target


@dataclass(frozen=True)
class ScriptOptions:
    arguments: tuple[str, ...]
    timeout: float
    steps: int | None
    observer: Literal["record", "diagnose"] = "record"
    requires: tuple[str, ...] = ()


def run_script(
    script: Script, environment: Environment, options: Options, how: ScriptOptions, say: Say
) -> ScriptRun:
    extras = _to_install(script, environment)
    conditions = [text for text in (*script.dependencies, *how.requires) if text not in extras]
    with contextlib.closing(Target(environment, options, say, extras)) as target:
        # A lock tells what is unsupported without a build.
        info = target.known_info if isinstance(environment, Locked) else target.info
        if unmet := [t for t in conditions if not are_met([t], info.packages, info.python)]:
            return ScriptRun(info, "unsupported", f"unsupported: needs {', '.join(unmet)}")
        with contextlib.closing(target.start_probe(measuring=False)) as probe:
            reply = probe.ask(
                {
                    "task": "script",
                    "fork": False,
                    "observer": how.observer,
                    "path": str(script.path),
                    "cells": script.cells,
                    "arguments": [_from_here(argument, script) for argument in how.arguments],
                    "steps": how.steps,
                    "timeout": how.timeout,
                    "memory_mib": 0,
                    "output_mib": OUTPUT_LIMIT_MIB,
                }
            )
        return _as_run(reply, target.info)


def _to_install(script: Script, environment: Environment) -> tuple[str, ...]:
    """What a pinned environment holds already only decides whether the script can run there."""
    if not isinstance(environment, Locked):
        return ()
    settled = {*by_library(pins(environment.lock)), *MODULES, "python"}
    return tuple(text for text in script.dependencies if library_of(text) not in settled)


def _from_here(argument: str, script: Script) -> str:
    """The script runs in its own folder, where a path typed here would lead nowhere."""
    is_lost = os.path.exists(argument) and not os.path.exists(script.path.parent / argument)
    return os.path.abspath(argument) if is_lost else argument


def _as_run(reply: dict[str, Any], info: EnvironmentInfo) -> ScriptRun:
    seen = reply.get("result", {})
    if "ending" not in seen:
        timed_out = reply.get("stopped") == "timeout"
        ending = "finished" if reply.get("status") == 0 else "timeout" if timed_out else "crash"
        seen |= {"ending": ending, "detail": None if ending == "finished" else reply["ended"]}
    fields = {**seen, "environment": msgspec.to_builtins(info), "output": reply["output"]}
    return msgspec.convert(fields, ScriptRun)
