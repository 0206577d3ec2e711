"""The examinations of `doctor` that need only the settings and the ledger."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import partial

from sqlalchemy import select

from tidegate import clock, prose
from tidegate.alerts import routing
from tidegate.alerts.coverage import route_problems
from tidegate.alerts.messages import some
from tidegate.errors import InvalidProject
from tidegate.grouping import grouped
from tidegate.next_action import NextAction
from tidegate.project.settings.routes import Channel
from tidegate.project.settings.settings_file import unset_variables
from tidegate.storage.context import Context, edited_since_loaded, try_context
from tidegate.storage.ledger.schema.alerts import dead_routes
from tidegate.storage.records import outbox

# The sensors come by twice a minute.
_STUCK_AFTER = timedelta(minutes=10)


class Health(StrEnum):
    FINE = "fine"
    NOTE = "note"
    FAULT = "fault"


@dataclass(frozen=True)
class HealthFinding:
    health: Health
    message: str
    remedy: str = ""


fine = partial(HealthFinding, Health.FINE)
note = partial(HealthFinding, Health.NOTE)
fault = partial(HealthFinding, Health.FAULT)


def why_invalid(context: Context) -> str | None:
    """Name only the places: a problem's own words can quote a secret."""
    try:
        if edited_since_loaded(context):
            try_context(context.home)
    except InvalidProject as invalid:
        places = dict.fromkeys(f"{each.file}:{each.line}" for each in invalid.problems if not each.warning)
        return f"Nothing runs while the project is invalid, at {some(list(places))}."
    return None


def project_files(context: Context) -> Iterator[HealthFinding]:
    if why := why_invalid(context):
        yield fault(why, f"See: {NextAction('validate')}")
    else:
        yield fine("The settings, the contracts and the dbt project can be read.")
    if os.environ.get(clock.VARIABLE):
        yield note(f"The clock is simulated, and fixed at {clock.now():%F %R} UTC.", f"Unset {clock.VARIABLE}.")


def queues(context: Context) -> Iterator[HealthFinding]:
    with context.ledger.read() as tx:
        pending = [message for topic in outbox.OutboxTopic for message in outbox.pending(tx, topic)]
    waiting = grouped(pending, lambda message: (message.topic, message.subject))
    if not waiting:
        yield fine("Nothing is waiting.")
    for (topic, subject), own in waiting.items():
        oldest, age = own[0], clock.now() - own[0].queued_at
        said = f"{topic} {subject}: {prose.count(len(own), 'message')} waiting, the oldest for {prose.duration(age)}."
        if oldest.last_error:
            failed = f"{prose.count(oldest.attempts, 'attempt')} failed: {oldest.last_error.rstrip('.')}."
            yield fault(f"Stuck on {said} {failed}", f"Fix that error, then run: {NextAction('deliver')}")
        elif age > _STUCK_AFTER:
            yield fault(f"Stuck on {said} Nothing has tried to send it.", f"Run: {NextAction('deliver')}")
        else:
            yield fine(f"On its way to {said}")


def routes(context: Context) -> Iterator[HealthFinding]:
    settings, known = context.home.settings, routing.all_routes(context.home.settings)
    faults = [fault(str(p)) for p in route_problems(context.project, context.home) if not p.warning]
    smtp = list(map(str, settings.alerts.smtp.model_dump().values())) if settings.alerts.smtp else []
    for name, route in known.items():
        texts = [route.target, route.url or "", *route.headers.values(), *smtp * (route.channel is Channel.EMAIL)]
        if unset := unset_variables(" ".join(texts)):
            faults.append(fault(f"The route {name} needs {some(unset)}.", "Export it."))
    if unset := unset_variables(" ".join(settings.alerts.app_secrets)):
        faults.append(fault(f"Slack's or PagerDuty's settings under `alerts` need {some(unset)}.", "Export it."))
    with context.ledger.read() as tx:
        for dead in tx.execute(select(dead_routes).where(dead_routes.c.route.in_(known))):
            remedy = f"Fix the route, then test it with: {NextAction('doctor', test_alert=dead.route)}"
            faults.append(fault(f"The route {dead.route} does not work: {dead.error}.", remedy))
    yield from faults or [fine("No route is known to fail.")]
    if settings.mode == "observe":
        yield note("Under `mode: observe`, alerts are recorded and not sent.")
    elif set(known) == {routing.CONSOLE}:
        yield note("Alerts go only to the console, which wakes nobody.", "Add a route under `teams`.")
    first_tier = (table for table in context.project.tables.values() if table.tier == 1)
    if unwatched := [table.name for table in first_tier if not routing.on_call(settings, table.owner)]:
        yield note(f"Nobody is on call for these tier 1 tables: {some(unwatched)}.", "Set alerts.on_call.")


def heartbeat(context: Context) -> Iterator[HealthFinding]:
    """It sends none, which would tell the monitor that the daemon is alive."""
    if not (url := context.home.settings.alerts.heartbeat):
        yield note("No outside monitor would notice if this machine stopped.", "Set alerts.heartbeat.")
    elif unset := unset_variables(url):
        yield fault(f"The heartbeat needs {some(unset)}.", "Export it.")
    else:
        yield fine("The heartbeat is set up. Dagster's daemon sends it.")
