"""The drills' jobs, and the quarterly schedule."""

import dagster as dg
from pydantic import Field

from tidegate.frontends.dagster import resource
from tidegate.frontends.dagster.forms import action_job, form_job
from tidegate.operations.actions import OperationResult
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context

PREPARE, TRY_ALL = "prepare_drill", "drill_all"


class DrillForm(dg.Config):
    feeds: list[str] = Field([], description="Only these feeds. Default: any.")
    faults: list[str] = Field([], description="Of code, replay, missing, late, swap, unit, type and personal-data.")
    incident: int | None = Field(None, description="Replay this incident instead.")
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


def _prepare(context: Context, form: DrillForm) -> OperationResult:
    from tidegate.operations.drills import exercises
    from tidegate.operations.drills.faults import fault_named

    wish = exercises.DrillChoice(tuple(form.feeds), tuple(map(fault_named, form.faults)), form.incident)
    return OperationResult({}, exercises.invite(context, wish))


def _try_all(context: dg.OpExecutionContext, config: DrillForm) -> None:
    from tidegate.operations.drills import replays, trials, wording
    from tidegate.operations.drills.faults import fault_named

    with resource.access(context).open(context, from_files=True, actor=config.actor) as own:
        if config.incident is None:
            found = trials.sweep(own, config.feeds, [fault_named(name) for name in config.faults])
        else:
            found = [replays.check_today(own, config.incident)]
    for trial in filter(wording.is_a_miss, found):
        context.log.warning("\n".join(wording.trial_lines(trial)))
    rows = (f"{trial.feed}, {trial.fault}: {trial.fate}, {wording.gist(trial)}" for trial in found)
    context.log.info("\n".join([*rows, wording.summary(found)]))


def definitions(home: ProjectPaths) -> dg.Definitions:
    if home.settings.drills.is_copy:
        return dg.Definitions()
    prepare = action_job(
        PREPARE,
        "Hide a fault in an isolated copy. `tidegate drill` starts its clock.",
        DrillForm,
        _prepare,
        from_files=True,
    )
    schedule = dg.ScheduleDefinition(
        "quarterly_drill",
        description="Prepares a drill at 10:00 on the 15th of February, May, August and November, and tells the team.",
        job=prepare,
        cron_schedule="0 10 15 2,5,8,11 *",
        execution_timezone=home.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(
        jobs=[prepare, form_job(TRY_ALL, "Try every fault on every feed, in an isolated copy.", DrillForm, _try_all)],
        schedules=[schedule] if home.settings.drills.quarterly else [],
    )
