"""Executes the jobs from the command line, so that their runs show in the UI."""

import os
import sqlite3
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from tidegate.errors import TidegateError
from tidegate.frontends.dagster.assets.guarded import STEP
from tidegate.frontends.dagster.catalog.asset_keys import remembered, remembered_without_partitions
from tidegate.frontends.dagster.catalog.partitions import range_tags
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.factory import build_definitions, catalog_of
from tidegate.frontends.dagster.instance import LOCATION, instance_folder
from tidegate.frontends.dagster.names import RUN, step_of
from tidegate.frontends.dagster.private_api import repository_tag, shared_sqlite_engines, step_failures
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

# Dagster takes its folder for a pattern, and misses dagster.yaml where the path has a bracket.
_NO_TELEMETRY = {"telemetry": {"enabled": False}}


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
    access = Access(context.home.root, context.actor, context.progress, context.verified)
    tags = {} if remembered_without_partitions(context.home) else tags
    with open_instance(context.home) as instance:
        definitions = build_definitions(context.home.root, access, partial(_as_remembered, context.home))
        result = definitions.resolve_job_def(job).execute_in_process(
            {"ops": steps, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=instance,
            partition_key=tags.pop("dagster/partition", None),
            tags=tags | repository_tag(LOCATION) | {"user": context.actor},
            raise_on_error=False,
        )
        errors = [] if access.outcomes else step_failures(instance, result.dagster_run)
    stamp.record(context.home, access.shown)
    if not access.outcomes:
        if any("Interrupt" in (error.exception or "") for error in errors):
            raise KeyboardInterrupt
        why = errors[0].message if errors else ""
        raise TidegateError(f"The Dagster run {result.run_id} stopped early. {why}".strip())
    if isinstance(outcome := access.outcomes[-1], Exception):
        raise outcome
    notes = [] if access.shown else [f"Dagster's pages are out of date. The log of its run {result.run_id} says why."]
    return replace(outcome, notes=[*outcome.notes, *notes])


@contextmanager
def open_instance(home: ProjectPaths) -> Iterator[dg.DagsterInstance]:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    folder = instance_folder(home)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Dagster creates its SQLite tables without a lock.
        with FileLock(folder / ".opening.lock"):
            # Given a folder, this is the lasting instance that its dagster.yaml describes.
            instance = dg.DagsterInstance.local_temp(str(folder), _NO_TELEMETRY)
        with instance, shared_sqlite_engines(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield instance
    except (DatabaseError, sqlite3.Error) as error:
        raise TidegateError(
            f"Dagster's storage in {folder} cannot be used: {getattr(error, 'orig', error)}. "
            "Check that it is reachable and writable, and that its disk has room."
        ) from error
