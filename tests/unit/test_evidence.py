"""Success needs evidence."""

import pytest

from gradwatch.host.errors import ExitStatus, exit_status
from gradwatch.shared.evidence import Evidence


@pytest.mark.parametrize(
    ("evidence", "status"),
    [
        (Evidence(checked=3), 0),
        (Evidence(checked=3, faults=1), 1),
        (Evidence(checked=0), 2),
        (Evidence(checked=3, unchecked=["one optimizer never stepped"]), 2),
        (Evidence(checked=0, faults=1, unchecked=["tracing failed"]), 1),
    ],
)
def test_only_complete_evidence_without_a_fault_passes(evidence, status):
    assert exit_status(evidence, if_incomplete=ExitStatus.USAGE) == status
    assert evidence.is_pass == (status == 0)
