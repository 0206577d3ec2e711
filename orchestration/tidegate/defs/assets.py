"""The one step behind every asset. A release spans tables, so they cannot be separate steps."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from tidegate.defs import resource
from tidegate.defs.catalog import Catalog
from tidegate.defs.events import Telling
from tidegate.defs.neighbours import follows_others, with_outputs
from tidegate.defs.partitioning import tagged_range
from tidegate.errors import TidegateError
from tidegate.ledger.context import Context
from tidegate.pipeline import requests, runs
from tidegate.pipeline.requests import Request
from tidegate.project.partitions import Period
from tidegate.publishing.planning import Scope
from tidegate.publishing.survey import survey

STEP = "guard"


class RunConfig(dg.Config):
    everything: bool = Field(False, description="Do all that is due, whichever assets and partitions are selected.")
    first: str | None = Field(None, description="With `everything`: start at this partition.")
    last: str | None = Field(None, description="With `everything`: end at this partition.")
    settle_seconds: float | None = Field(
        None, description="Leave files that changed this recently. Default: the setting."
    )


def guarded_assets(catalog: Catalog) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=STEP,
        specs=catalog.built,
        check_specs=catalog.checks,
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={resource.KEY},
    )
    def guard(context: dg.AssetExecutionContext, config: RunConfig) -> Iterator[Any]:
        if config.settle_seconds is None and follows_others(context):
            # Whatever writes the files has just finished.
            config = config.model_copy(update={"settle_seconds": 0.0})
        access, selected = resource.access(context), frozenset(context.selected_asset_keys)
        checked = context.selected_asset_check_keys
        with access.open(context, from_files=True) as own:
            grain = next(filter(None, map(catalog.grains.get, selected)), None)
            period = own.project.calendar.between(*tagged_range(grain, dict(context.run.tags)))
            if selected:
                report = runs.carry_out(own, _request(own, catalog, selected, period, config))
                access.tell(context, own, report)
            else:
                report = _as_it_stands(own)
            telling = Telling(own, catalog, report, selected or frozenset(key.asset_key for key in checked), period)
            events = list(telling.materializations()) if selected else []
            results = [
                r
                for r in telling.checks()
                if r.asset_key and dg.AssetCheckKey(r.asset_key, r.check_name or "") in checked
            ]
        yield from with_outputs(context, events)
        yield from results
        if report.errors:
            raise resource.could_not("\n".join(report.errors))
        resource.fail_if_undelivered(report.deliveries)

    return guard


def _request(
    own: Context, catalog: Catalog, selected: frozenset[dg.AssetKey], period: Period, config: RunConfig
) -> Request:
    project = own.project
    settle = own.home.settings.settle_seconds if config.settle_seconds is None else config.settle_seconds
    if config.everything:
        return requests.everything(project, config.first, config.last, settle)
    names = [name for name, key in catalog.tables.items() if key in selected]
    if not names and selected.isdisjoint(catalog.targets.values()):
        users = [p.name for p in project.products.values() if any(catalog.models.get(n) in selected for n in p.nodes)]
        raise TidegateError(f"A model without a contract is built only for a product. Select {' or '.join(users)} too.")
    scope = Scope(tuple(name for name in names if name in project.products), period)
    return Request(scope, tuple(name for name in names if name in project.feeds), settle)


def _as_it_stands(own: Context) -> runs.Report:
    """Stored rows never change, so checks that are run alone give the results on record."""
    request = requests.everything(own.project)
    with own.ledger.read() as tx:
        return runs.Report(request, survey(tx, own, request.scope).decision)
