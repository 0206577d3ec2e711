"""The handlers of `ui` and `worker`."""

import sys
from contextlib import redirect_stdout, suppress

from tidegate.errors import InvalidProject
from tidegate.frontends.dagster.command_runs import DagsterRuns
from tidegate.frontends.dagster.instance import become_ui, prepare_ui
from tidegate.frontends.own_operations import Ui, Worker
from tidegate.operations.execution import Call, calling
from tidegate.operations.result import ExitStatus, OperationResult


def ui(call: Call, given: Ui) -> OperationResult:
    command = prepare_ui(call.home, given.port)
    url, notes = f"http://127.0.0.1:{given.port}", []
    # Dagster also starts for an invalid project, and its sensor then says why the assets are gone.
    with suppress(InvalidProject), calling(call.caller) as briefly:
        notes = DagsterRuns().catch_up(briefly.load())
    call.caller.announce(OperationResult({"url": url}, [*notes, f"Dagster is starting at {url}. Stop it with Ctrl-C."]))
    become_ui(call.home, command)


def worker(call: Call, given: Worker) -> OperationResult:
    from tidegate.frontends.dagster.workers import serve

    with redirect_stdout(sys.stderr):
        status = ExitStatus.FAILED if serve(call.home, given.name, given.slots) else ExitStatus.FINE
    return OperationResult({"stopped": True}, ["The worker has stopped."], status)
