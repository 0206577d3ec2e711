"""The sensors that raise, send and escalate alerts, and the jobs that answer one."""

from dataclasses import replace

import dagster as dg
from pydantic import Field

from tidegate.alerts import self_test, signals
from tidegate.alerts.signals import Signal
from tidegate.frontends.dagster import run_events
from tidegate.frontends.dagster.forms import Signed, action_job
from tidegate.operations.actions import OperationResult
from tidegate.pipeline.alerting import health, sweep
from tidegate.project.settings.routes import AlertKind
from tidegate.project.settings.settings_file import ProjectPaths, find_project
from tidegate.storage.context import Context, open_context

SENSOR = "alerts"


class AcknowledgeForm(dg.Config):
    alert: int = Field(description="The alert's number.")
    note: str = Field("", description="For those who were told.")
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


class SnoozeForm(Signed):
    alert: int = Field(description="The alert's number.")
    length: str = Field(description="Such as 30m, 4h or 2d.")


def definitions(home: ProjectPaths) -> dg.Definitions:
    def opened() -> Context:
        return replace(open_context(find_project(home.root)), actor="dagster")

    @dg.sensor(name=SENSOR, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def alerts() -> dg.SkipReason:
        """Raises, sends, escalates and resolves alerts, and then sends the heartbeat."""
        own = opened()
        return dg.SkipReason(" ".join([*sweep.sweep(own), *self_test.send_heartbeat(own)]) or "Nothing has changed.")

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
        return dg.SkipReason(" ".join(sweep.sweep(own)) or "Nothing has changed.")

    jobs = [
        action_job(
            "acknowledge_alert",
            "Take an alert, so that it escalates no further.",
            AcknowledgeForm,
            lambda own, form: OperationResult({}, sweep.acknowledge(own, form.alert, form.note)),
        ),
        action_job(
            "snooze_alert",
            "Quiet an alert for a while. If it still stands then, it is told again.",
            SnoozeForm,
            lambda own, form: OperationResult({}, sweep.snooze(own, form.alert, form.length, form.reason)),
        ),
    ]
    return dg.Definitions(jobs=jobs, sensors=[alerts, failed_runs_and_checks])


def _loading(own: Context) -> run_events.RunEvent:
    """No run is even started for an invalid project, so none would fail."""
    signal = run_events.stopping_everything(own, Signal(AlertKind.FAILED_RUN, "loading the project"))
    return run_events.RunEvent(signal, health.why_invalid(own), "tidegate validate")
