"""`verify` as a job and a schedule, and the checks of the copies that their owners write."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.catalog import Catalog, copy_check_spec
from tidegate.frontends.dagster.forms import form_job
from tidegate.frontends.dagster.sync.writer import OwnRun
from tidegate.pipeline.verify import verification
from tidegate.pipeline.verify.timed import verify_as_a_stage
from tidegate.pipeline.verify.wording import summary, verification_lines
from tidegate.storage.context import Context

VERIFY = "verify"


class VerifyForm(dg.Config):
    product: str | None = Field(None, description="Only this product, what it is built from, and its copies.")
    first: str | None = Field(None, description="The first partition, such as 2026-03-01. Copies are compared whole.")
    last: str | None = Field(None, description="The last partition, which is included.")
    rebuild: bool = Field(False, description="Also build each version again, from its recorded inputs and code.")
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


def definitions(catalog: Catalog, context: Context) -> dg.Definitions:
    settings = context.home.settings
    schedule = dg.ScheduleDefinition(
        "daily_verification",
        description="Verifies everything, two hours after the daily run starts.",
        job_name=VERIFY,
        cron_schedule=f"{settings.run_at.minute} {(settings.run_at.hour + 2) % 24} * * *",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    unmanaged = {name: key for name, key in catalog.copies.items() if name not in catalog.targets}
    job = form_job(VERIFY, "Reconcile sources, products and the real copies.", VerifyForm, _verify)
    return dg.Definitions(jobs=[job], schedules=[schedule], asset_checks=[_checks_of(unmanaged)] if unmanaged else [])


def _verify(context: dg.OpExecutionContext, config: VerifyForm) -> None:
    with resource.access(context).open(context, from_files=False, actor=config.actor) as own:
        period = own.project.calendar.between(config.first, config.last)
        made = verify_as_a_stage(own, [config.product] if config.product else [], period, rebuild=config.rebuild)
    (context.log.info if made.passed else context.log.error)("\n".join(verification_lines(made)))
    if not made.passed:
        raise dg.Failure(f"{summary(made)} The log lists the findings.", allow_retries=False)


def _checks_of(copies: dict[str, dg.AssetKey]) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(
        specs=[copy_check_spec(key) for key in copies.values()], can_subset=True, required_resource_keys={resource.KEY}
    )
    def unmanaged_copies(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
        checks, step = context.selected_asset_check_keys, context.op_execution_context
        selected = {key.asset_key for key in checks}

        def work() -> None:
            with resource.access(step).open(step, from_files=False) as own:
                verification.verify_copies(own, [name for name, key in copies.items() if key in selected])

        yield from steps.synced(step, work, lambda: OwnRun(checks=checks))

    return unmanaged_copies
