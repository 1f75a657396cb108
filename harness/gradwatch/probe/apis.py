"""Do one task of the sweep."""

from typing import Union

from gradwatch.probe import setup
from gradwatch.probe.child import Outbox
from gradwatch.protocol.messages import CheckCall, ListApis
from gradwatch.sweep.checks import check_call
from gradwatch.sweep.inventory import list_apis


def run(task: Union[CheckCall, ListApis], outbox: Outbox) -> None:
    if isinstance(task, ListApis):
        outbox.publish(list_apis(task))
    else:
        setup.seed_generators()
        outbox.publish(check_call(task, outbox.progress))
