"""The schedules of verification, retention and drills."""

import dagster as dg

from tidegate.project.settings.settings_file import Settings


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
