"""The user's own assets, where they are in the same run as Tidegate's."""

from collections.abc import Iterator, Sequence

import dagster as dg

from tidegate.frontends.dagster.catalog import SITE


def _later_steps(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    return set(context.job_def.asset_layer.executable_asset_keys) - set(context.selected_asset_keys)


def others(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    return _later_steps(context) - {SITE}


def follows_others(context: dg.AssetExecutionContext) -> bool:
    graph, theirs = context.job_def.asset_layer.asset_graph, others(context)
    return any(graph.get(key).parent_keys & theirs for key in context.selected_asset_keys)


def awaited(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    graph, theirs = context.job_def.asset_layer.asset_graph, others(context)
    return {key for key in context.selected_asset_keys if graph.get(key).child_keys & theirs}


def with_outputs(
    context: dg.AssetExecutionContext, events: Sequence[dg.AssetMaterialization]
) -> Iterator[dg.AssetMaterialization | dg.MaterializeResult[None]]:
    """Dagster starts a later step only on an output, and an output stands for every partition of the run.

    So a table gives one in place of its events if all of those partitions are green. Otherwise its readers are skipped.
    """
    graph, later = context.job_def.asset_layer.asset_graph, _later_steps(context)
    whole = {spec.key for spec in context.assets_def.specs if spec.partitions_def is None}
    told = {(event.asset_key, event.partition): event for event in events}
    has_range = context.has_partition_key or context.has_partition_key_range
    outputs = []
    for key in graph.toposorted_asset_keys:
        if key not in context.selected_asset_keys or not graph.get(key).child_keys & later:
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


def check_outputs(context: dg.AssetExecutionContext) -> Iterator[dg.Output[None]]:
    """Without these, Dagster would warn a later step that a blocking check gave no result."""
    if others(context):
        for name, spec in context.assets_def.check_specs_by_output_name.items():
            if spec.blocking and spec.key in context.selected_asset_check_keys:
                yield dg.Output(None, name)
