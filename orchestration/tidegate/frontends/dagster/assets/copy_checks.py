"""The checks of the copies that their owners write."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.catalog.specs import Catalog, copy_check_spec
from tidegate.frontends.dagster.sync.writer import OwnRun
from tidegate.pipeline.verify import verification


def unmanaged_copy_checks(catalog: Catalog) -> list[dg.AssetChecksDefinition]:
    if not (copies := {name: key for name, key in catalog.copies.items() if name not in catalog.targets}):
        return []

    @dg.multi_asset_check(
        specs=[copy_check_spec(key) for key in copies.values()], can_subset=True, required_resource_keys={resource.KEY}
    )
    def unmanaged_copies(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
        checks, step = context.selected_asset_check_keys, context.op_execution_context
        selected = {key.asset_key for key in checks}

        def work() -> None:
            with resource.access(step).calling(step) as call:
                verification.verify_copies(call.context, [name for name, key in copies.items() if key in selected])

        yield from steps.synced(step, work, lambda: OwnRun(checks=checks))

    return [unmanaged_copies]
