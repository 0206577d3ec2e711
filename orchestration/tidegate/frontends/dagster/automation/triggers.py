"""What starts runs unasked: the schedules, the sensor for landed files, and the sensor that drains the outbox."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
from sqlalchemy import func, select

from tidegate import clock, digests, prose
from tidegate.errors import InvalidProject
from tidegate.frontends.dagster.assets.guarded import STEP
from tidegate.frontends.dagster.catalog.partitions import range_tags
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.names import RUN
from tidegate.frontends.dagster.private_api import PRESUMED_DEAD_AFTER_SECONDS
from tidegate.frontends.dagster.sync.writer import sync
from tidegate.operations.runs import requests
from tidegate.operations.runs.pipeline_run import DueWork, find_work
from tidegate.pipeline.delivery.targets import targets_of
from tidegate.pipeline.service_levels.misses import watch
from tidegate.project.settings.settings_file import ProjectPaths, Settings, find_project
from tidegate.storage.context import Context, load_context, open_context
from tidegate.storage.ledger import schema
from tidegate.storage.records import outbox

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
# Partitions. Dagster gives a sensor a minute.
_MOST_A_TICK = 400


def _find_work(root: Path) -> tuple[Context, DueWork]:
    own = load_context(find_project(root))
    request = requests.everything(own.project, settle_seconds=own.home.settings.settle_seconds)
    return own, find_work(own, request, thorough=False)


def _run_everything(own: Context, work: DueWork, partitioned: bool, run_key: str | None = None) -> dg.RunRequest:
    tags = range_tags(own.project, requests.covering(own.project, work.partition_ids)) if partitioned else {}
    config = {"ops": {STEP: {"config": {"everything": True}}}}
    return dg.RunRequest(run_key, config, partition_key=tags.pop("dagster/partition", None), tags=tags)


def _is_busy(context: dg.SensorEvaluationContext, sensor: str) -> bool:
    since = datetime.fromtimestamp(clock.machine_seconds() - PRESUMED_DEAD_AFTER_SECONDS, UTC)
    own = dg.RunsFilter(statuses=_UNFINISHED, tags={"dagster/sensor_name": sensor}, created_after=since)
    return bool(context.instance.get_run_records(own, limit=1))


def daily_schedule(home: ProjectPaths, partitioned: bool) -> dg.ScheduleDefinition:
    at = home.settings.run_at

    @dg.schedule(
        cron_schedule=f"{at.minute} {at.hour} * * *",
        job_name=RUN,
        execution_timezone=home.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def daily_run() -> dg.RunRequest:
        """Does all that is due, and tries again whatever crashed."""
        return _run_everything(*_find_work(home.root), partitioned)

    return daily_run


def sensors(root: Path, partitioned: bool) -> list[dg.SensorDefinition]:
    @dg.sensor(job_name=RUN, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def landed_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when a file has landed and lain still, or when a resume or a waiver has opened the gate."""
        if _is_busy(context, "landed_files"):
            return dg.SkipReason("The last run is still under way.")
        own, work = _find_work(root)
        if not work.partition_ids:
            return dg.SkipReason(" ".join(work.notes[:10]) or "Nothing new has landed.")
        # The same work is asked for once, unless something has happened since.
        with own.ledger.read() as tx:
            last_event = tx.scalar(select(func.max(schema.events.c.id)))
        return _run_everything(own, work, partitioned, digests.of(work.digest, last_event)[:16])

    @dg.sensor(job_name="deliver", minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def outbox_messages(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Retries deliveries that failed, or that a killed process left behind."""
        with (own := open_context(find_project(root))).ledger.read() as tx:
            is_damaged = targets_of(own)[0].has_stray_log and not outbox.pending(tx, outbox.OutboxTopic.DELIVER)
            due = [
                message
                for topic in outbox.OutboxTopic
                # Notices have a sensor of their own, which needs no run.
                if topic is not outbox.OutboxTopic.NOTICE
                for message in outbox.pending(tx, topic)
                if message.is_due(clock.now())
            ]
        if not (due or is_damaged) or _is_busy(context, "outbox_messages"):
            return dg.SkipReason("No delivery is waiting.")
        return dg.RunRequest()

    @dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
    def service_levels() -> dg.SkipReason:
        """Notices a missed deadline or old data even when nothing runs, and labels what is downstream stale."""
        missed = watch(replace(open_context(find_project(root)), actor="dagster"))
        return dg.SkipReason("; ".join(miss.message for miss in missed[:10]) or "Every service level is met.")

    return [landed_files, outbox_messages, service_levels]


def sync_sensor(root: Path, catalog: Catalog) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def ledger_changes(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Shows on the assets and their checks what was changed outside Dagster's runs, as by a command."""
        done = sync(replace(open_context(find_project(root)), actor="dagster"), catalog, context.instance, _MOST_A_TICK)
        if not done.written:
            return dg.SkipReason("Nothing has changed.")
        return dg.SkipReason(
            f"Brought {prose.count(done.written, 'partition or check', 'partitions and checks')} up to date."
        )

    return ledger_changes


def invalid_project_sensor(invalid: InvalidProject) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
    def project_is_invalid() -> dg.SkipReason:
        """Nothing runs until the project's files are corrected and the definitions are reloaded."""
        raise dg.Failure(f"{invalid}\nCorrect this, then reload the definitions.")

    return project_is_invalid


def upkeep_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    def schedule(name: str, job: str, cron: str, description: str) -> dg.ScheduleDefinition:
        return dg.ScheduleDefinition(
            name,
            description=description,
            job_name=job,
            cron_schedule=cron,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )

    def daily(hours_after_the_run: int) -> str:
        return f"{settings.run_at.minute} {(settings.run_at.hour + hours_after_the_run) % 24} * * *"

    found = [
        schedule("daily_verification", "verify", daily(2), "Verifies everything, two hours after the run starts."),
        schedule("daily_retention", "retention", daily(12), "Applies retention, twelve hours after the run starts."),
    ]
    if settings.drills.quarterly and not settings.drills.is_copy:
        said = "Prepares a drill at 10:00 on the 15th of February, May, August and November, and tells the team."
        found.append(schedule("quarterly_drill", "prepare_drill", "0 10 15 2,5,8,11 *", said))
    return found
