"""What the jobs with a typed form in the Launchpad share."""

from collections.abc import Callable
from typing import Any

import dagster as dg
from pydantic import Field

from tidegate.frontends.dagster import resource
from tidegate.frontends.dagster.steps import synced_op
from tidegate.operations.actions import OperationResult
from tidegate.storage.context import Context


class Signed(dg.Config):
    reason: str = Field(description="Why. It stays on the record.")
    actor: str | None = Field(None, description="Who is doing this. Dagster has no login, so it cannot tell.")


def one_step_job(name: str, description: str, step: dg.OpDefinition) -> dg.JobDefinition:
    @dg.job(name=name, description=description, executor_def=dg.in_process_executor)
    def job() -> None:
        step()

    return job


def form_job(
    name: str, description: str, form: Any, work: Callable[[dg.OpExecutionContext, Any], None]
) -> dg.JobDefinition:
    return one_step_job(name, description, synced_op(f"{name}_form", form, work))


def action_job(
    name: str, description: str, form: Any, act: Callable[[Context, Any], OperationResult], *, from_files: bool = False
) -> dg.JobDefinition:
    """`form` is a config class with an `actor`. Unless it acts `from_files`, the job needs only the ledger."""

    def work(context: dg.OpExecutionContext, config: Any) -> None:
        with resource.access(context).open(context, from_files=from_files, actor=config.actor) as own:
            done = act(own, config)
        context.log.info("\n".join(done.lines))
        resource.fail_if_undelivered(done.deliveries)

    return form_job(name, description, form, work)
