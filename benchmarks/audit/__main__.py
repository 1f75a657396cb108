"""Draw 40 of the latest release's findings, and check each against a closed form in mpmath.

Nothing of the sweep's own truth is used. TensorFlow's answer comes from the script that `show`
prints. A finding is real if the closed form has TensorFlow's value, is smooth at the point, and
has a derivative that TensorFlow does not give.
"""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from closed_forms import CLOSED_FORMS, each

from gradwatch.host.catalog.apis.points import points_of
from gradwatch.host.catalog.apis.table import read_table
from gradwatch.host.envs.selection import locked_environments
from gradwatch.host.files import digest
from gradwatch.host.project import Project, find_project
from gradwatch.host.report.finding_script import finding_script
from gradwatch.host.results.sweep.items import Item, Reproducible, failed_checks
from gradwatch.host.results.sweep.store import read_sweep

SAMPLE = 40
mp.mp.dps = 60
# A second derivative differences a first one, which therefore takes the much smaller step.
_STEPS = (mp.mpf("1e-20"), mp.mpf("1e-10"))
Loss = Callable[[Any], Any]


def drawn(project: Project, release: str) -> list[Reproducible]:
    document, table = read_sweep(project.sweep_results, release), read_table(project.sweep)
    findings = [
        Reproducible(Item(api, kind, (failed,)), call, result, document.environment)
        for api, recorded in document.apis.items()
        for call in table[api]
        if (result := recorded.calls.get(call.text))
        for kind, failed in failed_checks(call.text, result)
        if not kind.is_unimplemented
    ]
    # By a hash, so that a change elsewhere in the record leaves the draw nearly as it is.
    findings.sort(
        key=lambda found: digest(found.item.api, found.call.text, *found.item.example.check)
    )
    return findings[:SAMPLE]


def weighted_sum(values: Any) -> Any:
    """As in the scripts."""
    flat = np.ravel(np.array(values, object))
    return sum(mp.cos(k) * mp.re(v) + mp.sin(k) * mp.im(v) for k, v in enumerate(flat, start=1))


def gradient(loss: Loss, point: Any, step: Any) -> Any:
    """One-sided. A negative step gives the other side."""
    result, centre = point * 0, loss(point)
    for index in range(point.size):
        for unit in (1, 1j) if isinstance(point[0], mp.mpc) else (1,):
            moved = point.copy()
            moved[index] += unit * step
            result[index] += unit * (loss(moved) - centre) / step
    return result


def verdict(finding: Reproducible, value: float, claim: list[float] | None) -> str:
    mode, dtype, point, argument = finding.item.example.check
    values = points_of(finding.call.signature.domains, finding.call.points)[point]
    number = mp.mpc if dtype.startswith("complex") else lambda z: mp.mpf(z.real)
    inputs = [each(number)(given) for given in values]
    at = finding.result.arguments.split().index(argument)
    closed_form, centre = CLOSED_FORMS[finding.item.api], inputs[at].ravel()

    def loss(x: Any) -> Any:
        return weighted_sum(
            closed_form(*inputs[:at], x.reshape(inputs[at].shape), *inputs[at + 1 :])
        )

    def slope(x: Any) -> Any:
        return weighted_sum(gradient(loss, x, _STEPS[0]))

    if mode == "second" and len(inputs) > 1:
        return "a mixed second derivative, which this cannot judge"
    if not mp.almosteq(loss(centre), value, 1e-6, 1e-6):
        return "the closed form has another value"
    function, step = (slope, _STEPS[1]) if mode == "second" else (loss, _STEPS[0])
    truth, other = (gradient(function, centre, way * step).astype(complex) for way in (1, -1))
    if not np.allclose(truth, other, atol=1e-6):
        return "not smooth"
    if mode == "forward":
        truth = np.linspace(1, 2, truth.size).dot(truth.real)
    if claim is None:
        return "real" if np.any(truth) else "no derivative is needed"
    rtol = 0.05 if dtype.endswith("16") else 1e-4
    is_right = np.allclose(np.array(claim).view(complex), truth, rtol, rtol * np.abs(truth).max())
    return "TensorFlow is right" if is_right else "real"


def main() -> None:
    project = find_project()
    (environment,) = locked_environments(project, "latest", [], print)
    findings = drawn(project, environment.name)
    if lacking := {finding.item.api for finding in findings} - {*CLOSED_FORMS}:
        raise SystemExit(f"The draw has changed. Add closed forms for: {', '.join(lacking)}")
    checks = [finding.item.example.check for finding in findings]
    wide = [check.dtype if check.dtype.startswith("complex") else "float64" for check in checks]
    answers = subprocess.run(
        [environment.python, Path(__file__).with_name("run_scripts.py")],
        input=json.dumps(list(zip(map(finding_script, findings), wide, strict=True))),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        check=True,
    )
    pairs = zip(findings, answers.stdout.splitlines(), strict=True)
    verdicts = [verdict(finding, *json.loads(answer)) for finding, answer in pairs]
    for finding, check, found in zip(findings, checks, verdicts, strict=True):
        print(f"{found}: {finding.item.api}", *check)
    print(f"{verdicts.count('real')} of {SAMPLE} are real")


if __name__ == "__main__":
    main()
