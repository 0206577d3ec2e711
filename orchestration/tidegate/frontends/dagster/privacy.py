"""Retention as a job and a schedule. Erasure has no form, because Dagster would keep what is typed into it."""

import dagster as dg
from pydantic import Field

from tidegate.frontends.dagster.forms import action_job
from tidegate.operations.actions import OperationResult
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context

RETENTION = "retention"


class RetentionForm(dg.Config):
    preview: bool = Field(False, description="Only say what would be removed.")
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


def _retain(context: Context, form: RetentionForm) -> OperationResult:
    from tidegate.operations import governing

    return governing.retain(context, plan=form.preview)


def definitions(home: ProjectPaths) -> dg.Definitions:
    at = home.settings.run_at
    description = "Remove what is past its retention, abandoned candidates and orphaned files, and finish erasures."
    schedule = dg.ScheduleDefinition(
        "daily_retention",
        description="Applies retention, twelve hours after the daily run starts.",
        job_name=RETENTION,
        cron_schedule=f"{at.minute} {(at.hour + 12) % 24} * * *",
        execution_timezone=home.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    job = action_job(RETENTION, description, RetentionForm, _retain, from_files=True)
    return dg.Definitions(jobs=[job], schedules=[schedule])
