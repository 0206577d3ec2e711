"""`doctor`: a list of small examinations. To add one, name its function in `EXAMINATIONS`."""

from collections.abc import Iterator
from dataclasses import asdict
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, opened
from tidegate.frontends.cli.output import Exit, Output

if TYPE_CHECKING:
    from tidegate.pipeline.alerting.health import HealthFinding
    from tidegate.storage.context import Context

# Each takes a `Context` and yields `HealthFinding`s. They are named, so that they load only here.
EXAMINATIONS = {
    "project": "tidegate.pipeline.alerting.health:project_files",
    "daemon": "tidegate.frontends.dagster.health:daemon",
    "store": "tidegate.pipeline.verify.stored:examine",
    "backup": "tidegate.governance.recovery.automatic_backup:examine",
    "outbox": "tidegate.pipeline.alerting.health:queues",
    "routes": "tidegate.pipeline.alerting.health:routes",
    "heartbeat": "tidegate.pipeline.alerting.health:heartbeat",
}


def doctor(
    test_alert: Annotated[
        str | None, typer.Option(metavar="TEAM|ROUTE|all", help="Only send a test alert there. It can wake people.")
    ] = None,
    project: Folder = None,
) -> Output:
    """Find out whether the store is whole, and whether a failure would be noticed and told.

    Example: tidegate doctor --test-alert payments
    """
    from tidegate.pipeline.alerting.health import Health

    context = opened(project)
    if test_alert is None:
        found = [(name, each) for name, where in EXAMINATIONS.items() for each in _examine(context, where)]
    else:
        found = list(_test(context, test_alert))
    width = max(len(name) for name, _ in found)
    lines = [f"{each.health:5}  {name:{width}}  {each.message} {each.remedy}".rstrip() for name, each in found]
    faults = sum(each.health is Health.FAULT for _, each in found)
    return Output(
        {"healthy": not faults, "findings": [{"subject": name, **asdict(each)} for name, each in found]},
        [*lines, f"{prose.count(faults, 'fault')}." if faults else "No fault was found."],
        Exit.DATA_SAID_NO if faults else Exit.FINE,
    )


def _examine(context: "Context", where: str) -> "Iterator[HealthFinding]":
    from tidegate.pipeline.alerting.health import Health, HealthFinding

    try:
        yield from resolve_name(where)(context)
    except Exception as error:
        # The others still have to run. A library's own words can quote a connection string.
        why = str(error) if isinstance(error, TidegateError) else f"It stopped on {type(error).__name__}."
        yield HealthFinding(Health.FAULT, f"This could not be examined. {why}")


def _test(context: "Context", name: str) -> "Iterator[tuple[str, HealthFinding]]":
    from tidegate.alerts import self_test
    from tidegate.pipeline.alerting.health import Health, HealthFinding
    from tidegate.pipeline.alerting.sweep import sweep

    for route in self_test.routes_named(context.home.settings, name):
        if error := self_test.send_test(context, route):
            yield (
                route,
                HealthFinding(Health.FAULT, f"The test alert was not sent: {error}.", "Check it in tidegate.yaml."),
            )
        else:
            yield route, HealthFinding(Health.FINE, "The test alert was accepted.")
    # A route that works again ends its own alarm.
    sweep(context)
