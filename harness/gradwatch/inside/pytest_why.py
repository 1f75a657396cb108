"""`pytest --gradwatch-why`: run each failing test again under `watch`, and report what it finds.

The first run alone decides the test's result, since tracing runs every function eagerly.
"""

import sys
from typing import Any, Optional

from gradwatch.inside.intercept import pytest_private


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("gradwatch").addoption(
        "--gradwatch-why", action="store_true", help="Explain the gradients of each failing test."
    )


def pytest_runtest_protocol(item: Any, nextitem: Any) -> Optional[bool]:
    if not item.config.getoption("gradwatch_why"):
        return None
    runtestprotocol = pytest_private.run_test_protocol()
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in runtestprotocol(item, log=False, nextitem=nextitem):
        if report.failed and report.when != "teardown" and "tensorflow" in sys.modules:
            explanation = _explained(lambda: runtestprotocol(item, log=False, nextitem=nextitem))
            report.sections.append(("gradwatch why", explanation))
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def _explained(run_again: Any) -> str:
    """Nothing that goes wrong here may end the test run, as with a stub in TensorFlow's place."""
    try:
        from gradwatch.inside.why.watching import watch

        with watch(quiet=True) as watching:
            run_again()
        return str(watching)
    except Exception as error:
        return f"gradwatch could not trace this test: {type(error).__name__}: {error}"
