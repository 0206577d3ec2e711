"""Takes up a run or a backfill whose process has been silent for longer than its lease."""

from dataclasses import replace
from typing import Any

import dagster as dg

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.frontends.dagster import private_api, resource, steps
from tidegate.frontends.dagster.jobs.operation_jobs import one_step_job
from tidegate.frontends.dagster.names import step_of
from tidegate.operations.runs import pipeline_run, wording, workers
from tidegate.project.settings.settings_file import ProjectPaths, find_project
from tidegate.storage.context import open_context
from tidegate.storage.records import work

TAKE_OVER = "take_over"
_ASK_AGAIN_AFTER_SECONDS = 600


def _take_over(context: dg.OpExecutionContext) -> None:
    access = resource.access(context)
    with access.calling(context) as call:
        own = call.load()
        if not (left := work.take_over(own, context.op_config["assignment"])):
            context.log.info("That work has ended, or another run has it.")
            return
        if (silent := context.instance.get_run_by_id(left.holder)) and not silent.is_finished:
            private_api.end_run(context.instance, silent, f"Its lease ended. The run {own.run} has its work.")
        if left.takeovers >= work.MOST_TAKEOVERS:
            raise TidegateError(
                f"{left.takeovers + 1} runs died on the same work, so it was given up. Look at the workers' "
                "memory, lower `workers.chunk`, and start it again."
            )
        own = replace(own, actor=left.actor)
        report = pipeline_run.carry_out(own, workers.request_of(left), left.id)
        access.record(own, report)
        resource.log(context, lines := list(wording.report_lines(own, report)), is_fine=not report.data_said_no)
        steps.read_back(own, report)
    if report.request.scope.backfill and report.data_said_no:
        raise resource.failure(lines)
    if report.errors:
        raise resource.failure(report.errors, alarming=True)
    resource.fail_if_undelivered(report.deliveries)


def _form(assignment: str) -> dict[str, Any]:
    return {"ops": {step_of(TAKE_OVER): {"config": {"assignment": assignment}}}}


def definitions(home: ProjectPaths) -> dg.Definitions:
    if home.settings.workers is None:
        return dg.Definitions()
    interval = max(int(home.settings.workers.lease_seconds / 2), 1)

    @dg.sensor(job_name=TAKE_OVER, minimum_interval_seconds=interval, default_status=dg.DefaultSensorStatus.RUNNING)
    def ended_leases() -> list[dg.RunRequest] | dg.SkipReason:
        """Starts a run for the work of each one that has died."""
        with open_context(find_project(home.root)).ledger.read() as tx:
            left = work.abandoned(tx)
        # A request can be lost with the worker that got it. One too many finds the work taken, and ends.
        period = int(clock.machine_seconds() // _ASK_AGAIN_AFTER_SECONDS)
        requests = [dg.RunRequest(f"{each.id}-{each.takeovers}-{period}", _form(each.id)) for each in left]
        return requests or dg.SkipReason("No lease has ended.")

    description = "Go on with the work of a run that died, from the chunks that are done."
    form = {"assignment": dg.Field(str, description="The work's id. The sensor `ended_leases` fills it in.")}
    job = one_step_job(TAKE_OVER, description, "Recovering", form, _take_over)
    return dg.Definitions(jobs=[job], sensors=[ended_leases])
