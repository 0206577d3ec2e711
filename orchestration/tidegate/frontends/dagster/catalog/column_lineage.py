"""Column lineage as Dagster's metadata. It comes from compiled SQL, so an asset has it once it has been built."""

from contextlib import suppress
from dataclasses import replace

import dagster as dg

from tidegate.errors import TidegateError
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.quality.lineage import names, steps
from tidegate.quality.lineage.steps import ModelStep
from tidegate.storage.context import Context

_KEY = "dagster/column_lineage"


def with_column_lineage(catalog: Catalog, context: Context) -> Catalog:
    found = column_metadata(catalog, context)
    return replace(catalog, built=[spec.merge_attributes(metadata=found.get(spec.key, {})) for spec in catalog.built])


def column_metadata(catalog: Catalog, context: Context) -> dict[dg.AssetKey, dict[str, object]]:
    """Return the metadata of each asset whose latest build ran the code that it has now."""
    project = context.project
    keys = {names.of_node(project, node): key for node, key in catalog.models.items()} | catalog.tables
    with context.ledger.read() as tx:
        latest = steps.latest_keys(tx)
    found: dict[dg.AssetKey, dict[str, object]] = {}
    for name, (code, stored) in latest.items():
        if name in project.products and project.products[name].code == code:
            # A damaged store must not take the jobs that repair it out of the UI.
            with suppress(TidegateError):
                made = steps.read(context.store, stored).steps
                found |= {keys[step.name]: _metadata(step, keys) for step in made if step.name in keys and step.sources}
    return found


def _metadata(step: ModelStep, keys: dict[str, dg.AssetKey]) -> dict[str, object]:
    used = {name: sorted({use[:2] for use in step.uses_of(name) if use.table in keys}) for name, _ in step.columns}
    deps = {name: [dg.TableColumnDep(keys[table], column) for table, column in uses] for name, uses in used.items()}
    unknown = {"column lineage": f"Unknown, because {step.unknown}. Every column counts."} if step.unknown else {}
    return {_KEY: dg.TableColumnLineage(deps), **unknown}
