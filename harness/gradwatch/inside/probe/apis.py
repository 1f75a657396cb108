"""Do one task of the sweep."""

from typing import Union

from gradwatch.inside.intercept import shared_work
from gradwatch.inside.probe.child import Outbox
from gradwatch.inside.sweep.checks import check_call
from gradwatch.inside.sweep.inventory import list_apis
from gradwatch.shared.protocol.messages import CheckCall, ListApis


def run(task: Union[CheckCall, ListApis], outbox: Outbox) -> None:
    if isinstance(task, ListApis):
        outbox.publish(list_apis(task))
    else:
        shared_work.begin_call(task.may_share)
        outbox.publish(check_call(task, outbox.progress))
