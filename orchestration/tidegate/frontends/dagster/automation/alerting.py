"""The sensors that raise, send and escalate alerts, and keep incidents up to date."""

from dataclasses import replace

import dagster as dg

from tidegate.alerts import self_test, signals
from tidegate.alerts.sending import time_limit
from tidegate.alerts.signals import Signal
from tidegate.frontends.dagster.automation import run_events
from tidegate.frontends.dagster.resource import skip_reason
from tidegate.incidents.lifecycle import relapses
from tidegate.next_action import NextAction, recording
from tidegate.operations.follow_up import follow_up
from tidegate.pipeline.alerting import health, sweep
from tidegate.project.settings.routes import AlertKind
from tidegate.project.settings.settings_file import ProjectPaths, find_project
from tidegate.storage.context import Context, open_context

SENSOR = "alerts"


def definitions(home: ProjectPaths) -> dg.Definitions:
    def opened() -> Context:
        return replace(open_context(find_project(home.root)), actor="dagster")

    @dg.sensor(name=SENSOR, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def alerts() -> dg.SkipReason:
        """Raises, sends, escalates and resolves alerts, and then sends the heartbeat."""
        own = opened()
        with recording(), time_limit():
            return skip_reason([*sweep.sweep(own), *self_test.send_heartbeat(own)])

    @dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def failed_runs_and_checks(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Notices failed runs, other people's failed asset checks, and a project that cannot be loaded."""
        own = opened()
        seen, cursor = run_events.since_cursor(context, own)
        for each in (*seen, _loading(own)):
            if each.message is None:
                signals.clear(own, each.signal)
            else:
                signals.report(own, each.signal, each.message, each.next_command)
        context.update_cursor(cursor)
        with recording(), time_limit():
            return skip_reason(sweep.sweep(own))

    @dg.sensor(job_name="recheck_incidents", minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
    def incident_watch() -> dg.RunRequest | dg.SkipReason:
        """Raises severities as time passes, sends notices, and has closed incidents' copies read again."""
        own = opened()
        with recording(), time_limit():
            nothing_to_read = skip_reason(follow_up(own))
        # Reading a copy can outlast a sensor's minute, so a run does it.
        return dg.RunRequest(run_key=state) if (state := relapses.copies_state(own)) else nothing_to_read

    return dg.Definitions(sensors=[alerts, failed_runs_and_checks, incident_watch])


def _loading(own: Context) -> run_events.RunEvent:
    """No run is even started for an invalid project, so none would fail."""
    signal = run_events.stopping_everything(own, Signal(AlertKind.FAILED_RUN, "loading the project"))
    return run_events.RunEvent(signal, health.why_invalid(own), str(NextAction("validate")))
