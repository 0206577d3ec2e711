"""The handler of `worker`."""

import sys
from contextlib import redirect_stdout

from tidegate.frontends.own_operations import Worker
from tidegate.operations.execution import Call
from tidegate.operations.result import ExitStatus, OperationResult


def worker(call: Call, given: Worker) -> OperationResult:
    from tidegate.frontends.dagster.workers import serve

    with redirect_stdout(sys.stderr):
        status = ExitStatus.FAILED if serve(call.home, given.name, given.slots) else ExitStatus.FINE
    return OperationResult({"stopped": True}, ["The worker has stopped."], status)
