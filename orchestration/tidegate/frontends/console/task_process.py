"""Carries out one task, and writes its progress and its result into its folder. It imports no web server."""

import gc
import json
import sys
from pathlib import Path
from typing import Any

from tidegate.engines.local import interrupts
from tidegate.frontends.dagster.command_runs import DagsterRuns
from tidegate.frontends.offered import OPERATIONS
from tidegate.next_action import NextAction, Placeholder, recording
from tidegate.operations.execution import Caller, calling
from tidegate.operations.formatting import jsonable
from tidegate.operations.result import failure_of
from tidegate.storage.records import audit_log
from tidegate.storage.store.files import atomic_write

REQUEST, PROGRESS, RESULT = "request.json", "progress.json", "result.json"


def write(path: Path, value: object) -> None:
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value))


def carry_out(folder: Path) -> None:
    request = json.loads((folder / REQUEST).read_bytes())
    caller = Caller(
        Path(request["project"]),
        request["actor"],
        progress=lambda message: write(folder / PROGRESS, message),
        orchestrator=DagsterRuns(),
        verified=request["verified"],
    )
    with recording() as actions:
        try:
            given = OPERATIONS[request["operation"]].bind(request["values"])
            if request["records"]:
                # Not every operation has an entry of its own, and one that fails has none.
                with calling(caller) as call, call.context.ledger.write() as tx:
                    audit_log.append(tx, call.context, "asked for", given.operation.name, facts={"task": folder.name})
            with calling(caller) as call:
                done = call.execute(given)
                result = {"status": done.status, "value": jsonable(done.value), "lines": list(done.lines)}
        except Exception as error:
            message, status = failure_of(error)
            result = {"status": status, "error": message}
    write(folder / RESULT, result | {"actions": {command: _written(each) for command, each in actions.items()}})


def _written(action: NextAction) -> list[object]:
    def one(value: object) -> object:
        return {"placeholder": value} if isinstance(value, Placeholder) else jsonable(value)

    options = {flag.removeprefix("--"): one(value) for flag, value in action.options.items()}
    return [action.operation, list(map(one, action.arguments)), options]


def read_action(written: list[Any]) -> NextAction:
    def one(value: object) -> object:
        if isinstance(value, dict):
            return Placeholder(value["placeholder"])
        return tuple(value) if isinstance(value, list) else value

    operation, arguments, options = written
    return NextAction(operation, *map(one, arguments), **{name: one(value) for name, value in options.items()})


if __name__ == "__main__":
    # As the command does, for the objects of dbt and Dagster.
    gc.set_threshold(100_000)
    interrupts.listen()
    carry_out(Path(sys.argv[1]))
    gc.freeze()
