"""The user's own assets, where they are in the same run as Tidegate's."""

from collections.abc import Iterator, Sequence

import dagster as dg


def _others(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    return set(context.job_def.asset_layer.executable_asset_keys) - set(context.selected_asset_keys)


def follows_others(context: dg.AssetExecutionContext) -> bool:
    graph, others = context.job_def.asset_layer.asset_graph, _others(context)
    return any(graph.get(key).parent_keys & others for key in context.selected_asset_keys)


def with_outputs(
    context: dg.AssetExecutionContext, events: Sequence[dg.AssetMaterialization], all_passed: bool
) -> Iterator[dg.AssetMaterialization | dg.MaterializeResult[None]]:
    """Dagster starts a later step only on an output, and an output stands for every partition of the run.

    So a table gives one in place of its events if all of those partitions are there. Otherwise its readers are skipped.
    """
    graph, others = context.job_def.asset_layer.asset_graph, _others(context)
    awaited = {key for key in context.selected_asset_keys if graph.get(key).child_keys & others}
    has_range = context.has_partition_key or context.has_partition_key_range
    outputs, replaced = [], set[tuple[dg.AssetKey, str | None]]()
    for key in (key for key in graph.toposorted_asset_keys if key in awaited):
        told = {event.partition: event.metadata for event in events if event.asset_key == key}
        if None in told:
            outputs.append(dg.MaterializeResult[None](asset_key=key, metadata=told[None]))
            replaced.add((key, None))
        elif told and has_range and told.keys() >= set(context.partition_keys):
            for partition in context.partition_keys:
                context.add_asset_metadata(told[partition], key, partition)
                replaced.add((key, partition))
            outputs.append(dg.MaterializeResult[None](asset_key=key))
        elif told and not has_range and all_passed:
            outputs.append(dg.MaterializeResult[None](asset_key=key))
    yield from (event for event in events if (event.asset_key, event.partition) not in replaced)
    yield from outputs
