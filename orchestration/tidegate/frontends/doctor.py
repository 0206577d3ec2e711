"""`doctor`: a list of small examinations. To add one, name its function in `_EXAMINATIONS`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict

from tidegate import prose
from tidegate.alerts import self_test
from tidegate.alerts.channels import SendError
from tidegate.errors import TidegateError
from tidegate.frontends.own_operations import Doctor
from tidegate.governance.recovery import automatic_backup
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult, refused_if
from tidegate.pipeline.alerting import health
from tidegate.pipeline.alerting.health import Health, HealthFinding
from tidegate.pipeline.alerting.sweep import sweep
from tidegate.pipeline.verify import readers, stored
from tidegate.storage.context import Context

Examination = Callable[[Context], Iterable[HealthFinding]]


def _daemon(context: Context) -> Iterator[HealthFinding]:
    # A test alert must not wait for Dagster's import.
    from tidegate.frontends.dagster.health import daemon

    return daemon(context)


_EXAMINATIONS: dict[str, Examination] = {
    "project": health.project_files,
    "daemon": _daemon,
    "store": stored.examine,
    "readers": readers.examine,
    "backup": automatic_backup.examine,
    "outbox": health.queues,
    "routes": health.routes,
    "heartbeat": health.heartbeat,
}


def doctor(call: Call, given: Doctor) -> OperationResult:
    context = call.context
    if given.test_alert is None:
        found = [(name, each) for name, examine in _EXAMINATIONS.items() for each in _examine(context, examine)]
    else:
        found = list(_test(context, given.test_alert))
    width = max(len(name) for name, _ in found)
    lines = [f"{each.health:5}  {name:{width}}  {each.message} {each.remedy}".rstrip() for name, each in found]
    faults = sum(each.health is Health.FAULT for _, each in found)
    return OperationResult(
        {"healthy": not faults, "findings": [{"subject": name, **asdict(each)} for name, each in found]},
        [*lines, f"{prose.count(faults, 'fault')}." if faults else "No fault was found."],
        refused_if(faults),
    )


def _examine(context: Context, examine: Examination) -> Iterator[HealthFinding]:
    try:
        yield from examine(context)
    except Exception as error:
        # The others still have to run. A library's own words can quote a connection string.
        why = str(error) if isinstance(error, TidegateError) else f"It stopped on {type(error).__name__}."
        yield HealthFinding(Health.FAULT, f"This could not be examined. {why}")


def _test(context: Context, name: str) -> Iterator[tuple[str, HealthFinding]]:
    for route in self_test.routes_named(context.home.settings, name):
        try:
            yield route, health.fine(self_test.send_test(context, route))
        except SendError as error:
            yield route, health.fault(f"The test alert failed: {error}.", "Check it in tidegate.yaml.")
    # A route that works again ends its own alarm.
    sweep(context)
