"""Builds all of a project's Dagster definitions."""

from collections.abc import Callable
from pathlib import Path

import dagster as dg

from tidegate.errors import InvalidProject
from tidegate.frontends.dagster import resource
from tidegate.frontends.dagster.assets import site
from tidegate.frontends.dagster.assets.copy_checks import unmanaged_copy_checks
from tidegate.frontends.dagster.assets.guarded import guarded_assets
from tidegate.frontends.dagster.automation import alerting, takeover, triggers
from tidegate.frontends.dagster.catalog.asset_keys import Keys, remembered
from tidegate.frontends.dagster.catalog.column_lineage import with_column_lineage
from tidegate.frontends.dagster.catalog.partitions import main_grain
from tidegate.frontends.dagster.catalog.specs import Catalog, read_catalog
from tidegate.frontends.dagster.jobs.operation_jobs import operation_jobs
from tidegate.frontends.dagster.names import RUN
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import Context, load_context


def catalog_of(context: Context, keys: Keys | None = None) -> Catalog:
    """`context` has to be loaded from the project's files."""
    assert context.dbt
    return read_catalog(context.project, context.dbt.document(), keys or {}, context.home.settings)


def build_definitions(
    root: Path | None = None,
    access: resource.Access | None = None,
    adapt: Callable[[Catalog], Catalog] = lambda catalog: catalog,
) -> dg.Definitions:
    home = find_project(root)
    if access and not access.keys:
        access.keys = remembered(home)
    access = access or resource.Access(home.root)
    always = dg.Definitions(
        jobs=operation_jobs(without=("prepare_drill", "drill_all") if home.settings.drills.is_copy else ()),
        schedules=triggers.upkeep_schedules(home.settings),
        resources={resource.KEY: dg.ResourceDefinition.hardcoded_resource(access)},
        executor=dg.in_process_executor,
    )
    always = dg.Definitions.merge(always, *(module.definitions(home) for module in (alerting, site, takeover)))
    try:
        context = load_context(home)
    except InvalidProject as invalid:
        # Pausing and rolling back need only the ledger, and must not vanish with a half-edited contract.
        return dg.Definitions.merge(always, dg.Definitions(sensors=[triggers.invalid_project_sensor(invalid)]))
    access.catalog = catalog = adapt(with_column_lineage(catalog_of(context, access.keys), context))
    shown, partitioned = (None, main_grain(context.project)), any(catalog.grains.values())
    run = dg.define_asset_job(
        RUN,
        selection=[spec.key for spec in catalog.built if catalog.grains.get(spec.key) in shown],
        description="Take in landed files, build, audit, and publish what passes.",
    )
    return dg.Definitions.merge(
        always,
        dg.Definitions(
            assets=[guarded_assets(catalog), *catalog.external],
            asset_checks=unmanaged_copy_checks(catalog),
            jobs=[run],
            schedules=[triggers.daily_schedule(home, partitioned)],
            sensors=[*triggers.sensors(home.root, partitioned), triggers.sync_sensor(home.root, catalog)],
        ),
    )
