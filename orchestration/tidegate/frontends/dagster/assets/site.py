"""The site as an asset, and the sensor that keeps it fresh."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from sqlalchemy import func, select

from tidegate import clock, digests
from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.catalog.specs import SITE
from tidegate.frontends.dagster.private_api import other_steps
from tidegate.frontends.own_operations import WriteSite
from tidegate.project.settings.settings_file import ProjectPaths, find_project
from tidegate.storage.context import open_context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.alerts import alert_events
from tidegate.storage.ledger.schema.copies import deliveries, verifications
from tidegate.storage.ledger.schema.incidents import entries


@dg.asset(
    key=SITE,
    deps=[dg.AssetKey(["tidegate", "warehouse"])],
    group_name="copies",
    kinds={"html"},
    required_resource_keys={resource.KEY},
    output_required=False,
)
def _site(context: dg.AssetExecutionContext) -> Iterator[Any]:
    """The catalog, dashboards and incident pages, for people who do not open Dagster."""
    from tidegate.frontends.web.static_site import was_made

    with resource.access(context).calling(context) as call:
        # A job that selects everything downstream must not start a site that nobody asked for.
        if other_steps(context) and not was_made(call.home):
            context.log.info("There is no site yet. To start one, materialize this asset by itself.")
            return
        written = call.execute(WriteSite()).value
    for warning in written["warnings"]:
        context.log.warning(warning)
    path = dg.MetadataValue.path(written["folder"] / "index.html")
    yield dg.MaterializeResult(metadata={"path": path, "pages": written["pages"], "release": written["release"]})
    if not other_steps(context):
        yield from steps.synced(context, lambda: None)


def definitions(home: ProjectPaths) -> dg.Definitions:
    job = dg.define_asset_job("refresh_site", selection=[SITE], description="Write the static site.")

    @dg.sensor(job=job, minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
    def site_is_behind() -> dg.RunRequest | dg.SkipReason:
        """Once the site has been made, makes it again after every change, and each hour."""
        from tidegate.frontends.web.static_site import was_made

        if not was_made(now := find_project(home.root)):
            return dg.SkipReason("There is no site yet. To start one, materialize tidegate/site.")
        changing = (schema.events, schema.releases, schema.audits, entries, alert_events, deliveries, verifications)
        with open_context(now).ledger.read() as tx:
            latest = [tx.scalar(select(func.max(table.c.id))) for table in changing]
        audience = now.settings.site.role, now.settings.access.model_dump(mode="json", exclude={"hash_key"})
        return dg.RunRequest(digests.of(latest, audience, f"{clock.now():%F %H}")[:16])

    return dg.Definitions(assets=[_site], jobs=[job], sensors=[site_is_behind])
