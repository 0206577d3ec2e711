"""The user's own assets, where they are in the same run as Tidegate's."""

from collections.abc import Iterator, Sequence

import dagster as dg


def _others(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    return set(context.job_def.asset_layer.executable_asset_keys) - set(context.selected_asset_keys)


def follows_others(context: dg.AssetExecutionContext) -> bool:
    graph, others = context.job_def.asset_layer.asset_graph, _others(context)
    return any(graph.get(key).parent_keys & others for key in context.selected_asset_keys)


def with_outputs(
    context: dg.AssetExecutionContext, events: Sequence[dg.AssetMaterialization]
) -> Iterator[dg.AssetMaterialization | dg.MaterializeResult[None]]:
    """Dagster starts a later step only on an output, and an output stands for every partition of the run.

    So a table gives one in place of its events if all of those partitions are there. Otherwise its readers are skipped.
    """
    graph, others = context.job_def.asset_layer.asset_graph, _others(context)
    whole = {spec.key for spec in context.assets_def.specs if spec.partitions_def is None}
    told = {(e.asset_key, e.partition): e for e in (_as_whole(e) if e.asset_key in whole else e for e in events)}
    has_range = context.has_partition_key or context.has_partition_key_range
    outputs = []
    for key in graph.toposorted_asset_keys:
        if key not in context.selected_asset_keys or not graph.get(key).child_keys & others:
            continue
        if (key, None) in told:
            outputs.append(dg.MaterializeResult[None](asset_key=key, metadata=told.pop((key, None)).metadata))
        elif key not in whole and not has_range:
            context.log.warning(f"This run has no partitions, so what reads {key.to_user_string()} is skipped.")
        elif key not in whole and all((key, partition) in told for partition in context.partition_keys):
            for partition in context.partition_keys:
                context.add_asset_metadata(told.pop((key, partition)).metadata, key, partition)
            outputs.append(dg.MaterializeResult[None](asset_key=key))
    yield from told.values()
    yield from outputs


def _as_whole(event: dg.AssetMaterialization) -> dg.AssetMaterialization:
    """An asset without partitions stands for all of its table, and the event of the latest partition speaks for it."""
    if event.partition is None:
        return event
    facts = {name: value for name, value in event.metadata.items() if name != "dagster/partition_row_count"}
    return dg.AssetMaterialization(event.asset_key, metadata={**facts, "latest partition": event.partition})
