"""Changes a manifest so that dbt builds inside the scratch database alone. The user's files stay as they are."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from tidegate import sql
from tidegate.project import dbt_side_effects

TAG = "tidegate_selected"


def seeds_behind(sources: Iterable[Mapping[str, Any]], seeds: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the seed of each source that is only another name for one, by their ids."""

    def place(node: Mapping[str, Any], name: str) -> tuple[str, ...]:
        return tuple(str(node[key]).lower() for key in ("database", "schema", name))

    by_place = {place(seed, "alias"): seed["unique_id"] for seed in seeds}
    return {s["unique_id"]: by_place[at] for s in sources if (at := place(s, "identifier")) in by_place}


def adapt(manifest: Any, nodes: Collection[str], as_tables: Collection[str], times: Mapping[str, datetime]) -> None:
    # A tag selects exactly; dbt's names and paths also match whatever lies below them.
    for node in nodes:
        (manifest.unit_tests[node].config if node in manifest.unit_tests else manifest.nodes[node]).tags.append(TAG)
    for source in manifest.sources.values():
        _read_from_database(source)
    seeds = [vars(node) for node in manifest.nodes.values() if node.resource_type == "seed"]
    behind = seeds_behind(map(vars, manifest.sources.values()), seeds)
    macros = {m.name: m.macro_sql for m in manifest.macros.values() if dbt_side_effects.is_users(m.package_name)}
    for node in manifest.nodes.values():
        if node.resource_type != "seed":
            node.depends_on.nodes = [behind.get(parent, parent) for parent in node.depends_on.nodes]
        if node.config.materialized == "external" or (
            node.unique_id in as_tables and node.config.materialized == "view"
        ):
            node.config.materialized = "table"
        if node.config.materialized == "incremental":
            # Whatever DBT_FULL_REFRESH says: a table that is there already is history.
            node.config.full_refresh = False
        _keep_hooks_inside(node, macros)
    if times:
        fixed = {node: f"timestamptz {sql.text(at.isoformat())}" for node, at in times.items()}
        manifest.macros["macro.dbt_duckdb.duckdb__snapshot_get_time"].macro_sql = (
            "{% macro duckdb__snapshot_get_time() -%}"
            f"({{{{ {json.dumps(fixed)}.get(model.unique_id, 'now()') }}}})::timestamp"
            "{%- endmacro %}"
        )
    manifest.build_flat_graph()


def _read_from_database(source: Any) -> None:
    """dbt-duckdb would otherwise read the landed files themselves, quarantined ones included."""
    for settings in (source.meta, source.source_meta, source.config.meta, source.config._extra):
        for key in ("external_location", "plugin"):
            (settings or {}).pop(key, None)


def _keep_hooks_inside(node: Any, macros: Mapping[str, str]) -> None:
    def stays(code: str) -> bool:
        return not dbt_side_effects.leaves_the_build(dbt_side_effects.with_macros(code, macros))

    if node.resource_type == "operation" and not stays(node.raw_code):
        node.raw_code = ""
    for hooks in (getattr(node.config, "pre_hook", []), getattr(node.config, "post_hook", [])):
        hooks[:] = [hook for hook in hooks if stays(hook.sql)]
