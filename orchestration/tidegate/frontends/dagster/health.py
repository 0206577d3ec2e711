"""The examination of Dagster's daemon, its sensors and its schedules."""

from collections.abc import Iterator
from datetime import timedelta

import dagster as dg

from tidegate import clock, prose
from tidegate.frontends.dagster import private_api
from tidegate.frontends.dagster.automation.alerting import SENSOR
from tidegate.frontends.dagster.instance import instance_folder
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.health import Health, HealthFinding
from tidegate.storage.context import Context

# The daemon reports twice a minute. Dagster's own page waits half an hour before it doubts it.
_SILENCE = timedelta(minutes=2)
_LOOK = "See the Automation page in Dagster."


def daemon(context: Context) -> Iterator[HealthFinding]:
    folder = instance_folder(context.home)
    if not folder.is_dir():
        yield HealthFinding(
            Health.FAULT, f"DAGSTER_HOME names {folder}, which is not a folder.", "Correct DAGSTER_HOME, or unset it."
        )
        return
    with dg.DagsterInstance.local_temp(str(folder)) as instance:
        beat = private_api.sensor_daemon_heard_at(instance)
        if beat is None or _age(beat) > _SILENCE:
            since = f"was last heard {prose.duration(_age(beat))} ago" if beat else "has never run"
            lost = "No run starts by itself, no deadline is watched and no alert escalates."
            start = (
                f"Start the daemon with: {NextAction('ui')}. "
                "If it already runs with a DAGSTER_HOME, set the same one here."
            )
            yield HealthFinding(Health.FAULT, f"Dagster's daemon is stopped: it {since}. {lost}", start)
        else:
            yield from list(_automation(instance)) or [
                HealthFinding(Health.FINE, "The daemon is running, and so are the sensors.")
            ]


def _age(timestamp: float) -> timedelta:
    return timedelta(seconds=clock.machine_seconds() - timestamp)


def _automation(instance: dg.DagsterInstance) -> Iterator[HealthFinding]:
    states = private_api.automations(instance)
    locations = {state.location for state in states if state.name == SENSOR}
    if not locations:
        remedy = "See whether the code location loads, on the Deployment page in Dagster."
        yield HealthFinding(Health.FAULT, f"The daemon is running, but has not started the sensor {SENSOR}.", remedy)
    for state in sorted(states, key=lambda state: state.name):
        if state.location in locations:
            yield from _examine(state)


def _examine(state: private_api.Automation) -> Iterator[HealthFinding]:
    name, vital = f"The {state.kind} {state.name}", state.name == SENSOR
    if state.is_stopped:
        yield HealthFinding(Health.FAULT if vital else Health.NOTE, f"{name} is switched off.", _LOOK)
    elif state.failed:
        yield HealthFinding(Health.FAULT, f"{name} failed at its last tick.", _LOOK)
    elif vital and state.ticked_at and _age(state.ticked_at) > _SILENCE:
        yield HealthFinding(Health.FAULT, f"{name} last ticked {prose.duration(_age(state.ticked_at))} ago.", _LOOK)
