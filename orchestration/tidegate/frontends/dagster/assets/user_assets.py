"""The user's own assets, where they are in the same run as Tidegate's."""

from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

import dagster as dg

from tidegate.frontends.dagster import private_api
from tidegate.frontends.dagster.catalog.asset_keys import key_name
from tidegate.frontends.dagster.catalog.specs import SITE


def others(context: dg.AssetExecutionContext) -> dict[dg.AssetKey, set[dg.AssetKey]]:
    """Return the user's assets in this run, each with those that it reads."""
    try:
        return {key: read for key, read in private_api.other_steps(context).items() if key != SITE}
    except private_api.UnsupportedDagster:
        # The ledger's work goes on as if alone. The step fails afterwards, where it would give its outputs.
        return {}


def follows_others(context: dg.AssetExecutionContext) -> bool:
    parents, theirs = context.assets_def.asset_deps, others(context)
    return any(parent in theirs for key in context.selected_asset_keys for parent in parents[key])


def awaited(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    return {key for read in others(context).values() for key in read if key in context.selected_asset_keys}


def with_outputs(
    context: dg.AssetExecutionContext, events: Sequence[dg.AssetMaterialization]
) -> Iterator[dg.AssetMaterialization | dg.MaterializeResult[None]]:
    """Dagster starts a later step only on an output, and an output stands for every partition of the run.

    So a table gives one in place of its events if all of those partitions are green. Otherwise its readers are skipped.
    """
    read_later = {key for read in private_api.other_steps(context).values() for key in read}
    whole = {key for key in context.selected_asset_keys if not context.assets_def.get_asset_spec(key).partitions_def}
    told = {(event.asset_key, event.partition): event for event in events}
    has_range = context.has_partition_key or context.has_partition_key_range
    outputs = []
    for key in TopologicalSorter(context.assets_def.asset_deps).static_order():
        if key not in context.selected_asset_keys or key not in read_later:
            continue
        if (key, None) in told:
            outputs.append(dg.MaterializeResult[None](asset_key=key, metadata=told.pop((key, None)).metadata))
        elif key not in whole and not has_range:
            context.log.warning(f"This run has no partitions, so what reads {key_name(key)} is skipped.")
        elif key not in whole and all((key, partition) in told for partition in context.partition_keys):
            for partition in context.partition_keys:
                context.add_asset_metadata(told.pop((key, partition)).metadata, key, partition)
            outputs.append(dg.MaterializeResult[None](asset_key=key))
    yield from told.values()
    yield from outputs


def check_outputs(context: dg.AssetExecutionContext) -> Iterator[dg.Output[None]]:
    """Without these, Dagster would warn a later step that a blocking check gave no result."""
    if others(context):
        yield from (dg.Output(None, name) for name in private_api.blocking_check_outputs(context))
