"""What on-call does, as jobs with typed forms."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from tidegate import prose
from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.forms import Signed, action_job, form_job, one_step_job
from tidegate.operations import actions, classifying
from tidegate.operations.actions import OperationResult
from tidegate.operations.runs import pipeline_run, wording
from tidegate.operations.runs.requests import RunRequest, backfill_scope
from tidegate.pipeline.release import rollback
from tidegate.storage.context import Context

BACKFILL, DELIVER = "backfill", "deliver"


class ProductForm(Signed):
    product: str = Field(description="The product's name, as in its contract.")


class BatchForm(Signed):
    batch: int = Field(description="The batch's number, as in the feed's materialisations or the run's log.")


class ReleaseForm(BatchForm):
    without_failing_rows: bool = Field(False, description="Leave out the rows that break a rule.")


class ShiftForm(Signed):
    table: str = Field(description="The feed or product whose data has moved.")
    partition: str = Field(description="The first partition at the new level.")
    rule: str | None = Field(None, description="Default: each drift rule that the partition broke.")


class SkipForm(Signed):
    table: str = Field(description="The feed or product of which nothing is expected.")
    first: str = Field(description="The first partition, such as 2026-12-25.")
    last: str | None = Field(None, description="The last partition. Default: the first.")


class RollbackForm(ProductForm):
    to_release: int | None = Field(None, description="Default: the one before the product's latest change.")
    preview: bool = Field(True, description="Only log what would change. Launch again with false to roll back.")


class RangeForm(ProductForm):
    first: str | None = Field(None, description="The first partition, such as 2026-03-01.")
    last: str | None = Field(None, description="The last partition, which is included.")


class WaiverForm(RangeForm):
    rule: str = Field(description="A rule's id, or a gate condition: arrived, quarantine or freshness.")


class ColumnForm(ProductForm):
    column: str = Field(description="One of its columns.")


class DeclassifyForm(ColumnForm):
    to: str = Field(description="public, internal, confidential or pii.")


class BackfillForm(RangeForm):
    outdated: bool = Field(False, description="Rebuild only partitions whose code, contract or lookup tables changed.")
    publish: bool = Field(True, description="With false, stop at an audited candidate.")
    incident: int | None = Field(None, description="Restate for this incident: audit, and wait for the job `publish`.")
    inputs_of: int | None = Field(None, description="Build the product from this release's inputs. Default: today's.")
    code_of: int | None = Field(None, description="Build the product with this release's code. Default: today's.")
    settle_seconds: float | None = Field(None, description=steps.SETTLE)


def _roll_back(own: Context, form: RollbackForm) -> OperationResult:
    if not form.preview:
        return actions.serve_earlier(own, form.product, form.to_release, form.reason)
    lines = wording.rollback_lines(rollback.preview(own, form.product, form.to_release))
    return OperationResult({}, [*lines, "Nothing was changed. To roll back, launch this again with `preview: false`."])


def action_jobs() -> list[dg.JobDefinition]:
    return [
        action_job(
            "pause_publication",
            "Hold a product or a feed: nothing new is published from it until it is resumed.",
            ProductForm,
            lambda own, form: actions.hold(own, form.product, form.reason),
        ),
        action_job(
            "resume_publication",
            "Lift the holds on a product or a feed.",
            ProductForm,
            lambda own, form: actions.resume(own, form.product, form.reason),
        ),
        action_job(
            "quarantine_batch",
            "Quarantine a batch that was found bad after it was accepted, and label what was built from it suspect.",
            BatchForm,
            lambda own, form: actions.add_to_quarantine(own, [form.batch], form.reason),
        ),
        action_job(
            "release_batch",
            "Accept a quarantined batch as it is.",
            ReleaseForm,
            lambda own, form: actions.release_batch(own, form.batch, form.reason, form.without_failing_rows),
        ),
        action_job(
            "accept_shift",
            "Accept that the data has really moved: its drift baseline starts again there.",
            ShiftForm,
            lambda own, form: actions.accept_shift(own, form.table, form.partition, form.rule, form.reason),
        ),
        action_job(
            "skip_partitions",
            "Record an expected absence, such as a holiday.",
            SkipForm,
            lambda own, form: actions.skip(own, form.table, form.first, form.last, form.reason),
        ),
        action_job(
            "reject_batch",
            "Resolve a quarantine without the batch.",
            BatchForm,
            lambda own, form: actions.reject_batch(own, form.batch, form.reason),
        ),
        action_job(
            "declassify_column",
            "Record that a column no longer gives away the classified ones that it is made from.",
            DeclassifyForm,
            lambda own, form: classifying.declassify(own, form.product, form.column, form.to, form.reason),
        ),
        action_job(
            "reclassify_column",
            "Take a declassification back.",
            ColumnForm,
            lambda own, form: classifying.reclassify(own, form.product, form.column, form.reason),
        ),
        action_job(
            "waive_rule",
            "Let partitions past one rule that is stopping them. They are published as provisional.",
            WaiverForm,
            lambda own, form: actions.waive(own, form.product, form.rule, form.first, form.last, form.reason),
        ),
        action_job("roll_back", "Revert a product and what was built from it, and hold it.", RollbackForm, _roll_back),
    ]


def _backfill(context: dg.OpExecutionContext, config: BackfillForm) -> None:
    access = resource.access(context)
    with access.open(context, from_files=True, actor=config.actor) as own:
        settle = steps.settle_seconds(context, own, config.settle_seconds)
        scope = backfill_scope(
            own.project,
            config.product,
            config.first,
            config.last,
            config.outdated,
            config.incident,
            config.inputs_of,
            config.code_of,
        )
        report = pipeline_run.carry_out(own, RunRequest(scope, (), settle, config.reason, config.publish))
        access.tell(context, own, report)
        steps.read_back(own, report)
    fail_if_refused(report)


def backfill_job() -> dg.JobDefinition:
    description = "Rebuild a product's range and what depends on it, and release all of it or nothing."
    return form_job(BACKFILL, description, BackfillForm, _backfill)


def fail_if_refused(report: pipeline_run.RunReport) -> None:
    if report.data_said_no:
        refused = sum(bool(verdict.objections) for verdict in report.decision.verdicts.values())
        raise dg.Failure(f"The gate refused {prose.count(refused, 'partition')}, so nothing was published.")
    resource.fail_if_undelivered(report.deliveries)


def _deliver(context: dg.OpExecutionContext) -> None:
    with resource.access(context).open(context, from_files=False) as own:
        done = actions.deliver(own)
    context.log.info("\n".join(done.lines))
    resource.fail_if_undelivered(done.deliveries)


def deliver_job() -> dg.JobDefinition:
    @dg.op(name="drain_outbox", required_resource_keys={resource.KEY}, out=dg.Out(dg.Nothing, is_required=False))
    def step(context: dg.OpExecutionContext) -> Iterator[Any]:
        yield from steps.synced(context, lambda: _deliver(context))

    return one_step_job(DELIVER, "Write the warehouse and the managed copies that are behind.", step)
