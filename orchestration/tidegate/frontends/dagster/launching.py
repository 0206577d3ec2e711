"""Executes the jobs from the command line, so that their runs show in the UI."""

from collections.abc import Mapping
from functools import partial

from tidegate.errors import TidegateError
from tidegate.frontends.dagster.asset_keys import remembered, remembered_without_partitions
from tidegate.frontends.dagster.assets import STEP
from tidegate.frontends.dagster.catalog import Catalog
from tidegate.frontends.dagster.connection import open_instance, run_tags
from tidegate.frontends.dagster.factory import build_definitions, catalog_of
from tidegate.frontends.dagster.job_names import RUN, step_of
from tidegate.frontends.dagster.partitions import range_tags
from tidegate.frontends.dagster.resource import Access
from tidegate.frontends.dagster.sync import stamp
from tidegate.frontends.dagster.sync.writer import sync
from tidegate.operations.definitions.daily import Run
from tidegate.operations.definitions.recovery import Backfill
from tidegate.operations.operation import Input
from tidegate.operations.runs.report import RunReport
from tidegate.project.partitions import Period
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context


def launch(context: Context, given: Input, period: Period | None) -> RunReport:
    """`period` is the time that a run has work in, which its tags show."""
    if isinstance(given, Run):
        config = {"everything": True, "first": given.first, "last": given.last, "settle_seconds": 0.0}
        return _launch(context, RUN, {STEP: {"config": config}}, range_tags(context.project, period))
    job, form = given.operation.job, dict(vars(given))
    assert job
    if isinstance(given, Backfill):
        form["publish"] = not form.pop("no_publish")
    return _launch(context, job, {step_of(job): {"config": form}}, {})


def launch_sync(context: Context) -> None:
    """Bring the instance level with the ledger, without a run."""
    catalog = _as_remembered(context.home, catalog_of(context, remembered(context.home)))
    with open_instance(context.home) as instance:
        shown = sync(context, catalog, instance).shown
    stamp.record(context.home, shown)


def _as_remembered(home: ProjectPaths, catalog: Catalog) -> Catalog:
    return catalog.without_partitions() if remembered_without_partitions(home) else catalog


def _launch(context: Context, job: str, steps: Mapping[str, object], tags: dict[str, str]) -> RunReport:
    access = Access(context.home.root, context.actor, context.progress)
    tags = {} if remembered_without_partitions(context.home) else tags
    with open_instance(context.home) as instance:
        result = (
            build_definitions(context.home.root, access, partial(_as_remembered, context.home))
            .resolve_job_def(job)
            .execute_in_process(
                {"ops": steps, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                instance=instance,
                partition_key=tags.pop("dagster/partition", None),
                tags=tags | run_tags(context.actor),
                raise_on_error=False,
            )
        )
    stamp.record(context.home, access.shown)
    if not access.outcomes:
        errors = [event.step_failure_data.error for event in result.all_events if event.is_step_failure]
        if any(error and "Interrupt" in (error.cls_name or "") for error in errors):
            raise KeyboardInterrupt
        raise TidegateError(f"The Dagster run {result.run_id} stopped early. {errors[0] if errors else ''}".strip())
    if isinstance(outcome := access.outcomes[-1], Exception):
        raise outcome
    return outcome
