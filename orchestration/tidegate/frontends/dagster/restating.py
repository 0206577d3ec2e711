"""Jobs that publish a restatement, close a period, and contain by label or by withdrawal."""

import dagster as dg
from pydantic import Field

from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.forms import Signed, action_job, form_job
from tidegate.frontends.dagster.jobs import ProductForm, RangeForm, fail_if_refused
from tidegate.operations import actions
from tidegate.operations.actions import OperationResult
from tidegate.operations.runs import restatement
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context

PUBLISH = "publish"


class PublishForm(dg.Config):
    incident: int | None = Field(None, description="The incident whose restatement is waiting.")
    product: str | None = Field(None, description="Or its product. With neither: the only one that is waiting.")
    reason: str = Field("", description="Default: the backfill's reason, or the incident's title.")
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


class DiscardForm(PublishForm):
    reason: str = Field(description="Why. It stays on the record.")


class LockForm(ProductForm):
    through: str = Field(description="The end of the period, such as 2026-03 or 2026-03-31.")


class WithdrawalForm(RangeForm):
    preview: bool = Field(True, description="Only log what would go. Launch again with false to withdraw it.")


class SuspicionForm(RangeForm):
    incident: int | None = Field(None, description="The incident whose restatement can confirm these rows.")


class ResendForm(Signed):
    copy_name: str = Field(description="A copy with `side_effects: true`.")
    send: bool = Field(description="With true it gets the change. With false it keeps the rows that it has.")


def _withdraw(own: Context, form: WithdrawalForm) -> OperationResult:
    if not form.preview:
        return actions.withdraw(own, form.product, form.first, form.last, form.reason)
    done = actions.preview_withdrawal(own, form.product, form.first, form.last)
    return OperationResult(done.facts, [*done.lines, "To withdraw it, launch this again with `preview: false`."])


def _publish(context: dg.OpExecutionContext, config: PublishForm) -> None:
    access = resource.access(context)
    with access.open(context, from_files=True, actor=config.actor) as own:
        report = restatement.publish(own, config.product, config.incident, config.reason)
        access.tell(context, own, report)
        steps.read_back(own, report)
    fail_if_refused(report)


def definitions(home: ProjectPaths) -> dg.Definitions:
    jobs = [
        form_job(PUBLISH, "Release a waiting restatement all at once, through the gate.", PublishForm, _publish),
        action_job(
            "discard_restatement",
            "Drop a waiting restatement.",
            DiscardForm,
            lambda own, form: actions.discard(own, form.product, form.incident, form.reason),
        ),
        action_job(
            "lock_period",
            "Close a period for good: it then changes only by a backfill, as a numbered revision.",
            LockForm,
            lambda own, form: actions.lock(own, form.product, form.through, form.reason),
        ),
        action_job(
            "withdraw",
            "Take partitions, and what was built from them, away from readers and copies, and hold the product.",
            WithdrawalForm,
            _withdraw,
        ),
        action_job(
            "label_suspect",
            "Label published partitions suspect, with what was built from them.",
            SuspicionForm,
            lambda own, form: actions.suspect(own, form.product, form.first, form.last, form.reason, form.incident),
        ),
        action_job(
            "lift_suspicion",
            "Take off a `suspect` label that a person put on.",
            RangeForm,
            lambda own, form: actions.lift_suspicion(own, form.product, form.first, form.last, form.reason),
        ),
        action_job(
            "decide_resend",
            "Decide whether a copy with side effects gets changes to rows that it has.",
            ResendForm,
            lambda own, form: actions.decide_resend(own, form.copy_name, form.send, form.reason),
        ),
    ]
    return dg.Definitions(jobs=jobs)
