"""The one private function of pytest's that gradwatch needs."""

from typing import Any


def run_test_protocol() -> Any:
    """Return the function that runs a test with its fixtures, and gives the reports."""
    from _pytest.runner import runtestprotocol

    return runtestprotocol
